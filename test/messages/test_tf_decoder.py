import numpy as np
import pytest
from recording.bags import stamp_of, xyz
from scipy.spatial.transform import Rotation

from radar_sim_ros.messages.tf_decoder import TfDecoder
from radar_sim_ros.messages.topics import TF
from radar_sim_ros.messages.typestore import BagFactory, typestore
from radar_sim_ros.scene.motion import State

make = BagFactory()


def serialised(edges, little_endian=True):
    rng = np.random.default_rng(0)
    states = (State(rng.normal(size=3), Rotation.random(rng=rng).as_matrix()) for _ in edges)
    stamps = rng.integers(2 * 10**18, size=len(edges)).tolist()
    items = [make.transform(t, *edge, s) for t, edge, s in zip(stamps, edges, states, strict=True)]
    message = make(TF.type, transforms=items)
    return message, bytes(typestore().serialize_cdr(message, TF.type, little_endian=little_endian))


def children(decoder, edges):
    return [child for _, child, _ in decoder.read(serialised(edges)[1])]


@pytest.mark.parametrize("little_endian", [True, False])
def test_it_reads_what_rosbags_writes_with_names_of_any_length(little_endian):
    edges = [("é" * a, "c" * b) for a in range(5) for b in range(10)]
    edges += [("p" * a, "c" * b) for a in range(10) for b in range(10)]
    message, data = serialised(edges, little_endian)
    read = TfDecoder([]).read(data, everything=True)
    for (parent, child, sample), sent in zip(read, message.transforms, strict=True):
        turn = sent.transform.rotation
        assert (parent, child) == (sent.header.frame_id, sent.child_frame_id)
        assert sample[:2] == (
            stamp_of(sent),
            (*xyz(sent.transform.translation), *xyz(turn), turn.w),
        )


def test_known_frames_are_decoded_only_on_the_path_to_the_root_or_if_nameless():
    edges = [("map", "odom"), ("base", "wheel"), ("", ""), ("/odom", "/base"), ("map", "other")]
    decoder = TfDecoder(["base"])
    assert len(children(decoder, edges)) == 5
    assert children(decoder, edges) == ["odom", "", "base"]
    decoder.want(["/other"])
    assert children(decoder, edges) == ["odom", "", "base", "other"]


def test_it_follows_a_frame_to_a_new_parent_and_survives_a_loop():
    decoder, edges = TfDecoder(["cup"]), [("arm", "hand"), ("hand", "arm"), ("map", "table")]
    children(decoder, [*edges, ("table", "cup")])
    assert children(decoder, [*edges, ("hand", "cup")]) == ["hand", "arm", "table", "cup"]


@pytest.mark.parametrize("seed", range(3))
def test_publishers_that_take_turns_with_names_of_one_length_are_never_confused(seed):
    rng, decoder = np.random.default_rng(seed), TfDecoder(["a0", "a3", "b1"])
    robots = [[("map", f"{name}{n}") for n in range(5)] for name in "abc"]
    sent = [serialised(edges[::order])[1] for edges in robots for order in (1, -1)]
    for data in sent:
        decoder.read(data)
    wanted = {"a0", "a3", "b1"}
    for turn, number in enumerate(rng.integers(len(sent), size=60)):
        if turn == 30:
            decoder.want(wanted := wanted | {"c2"})
        whole = TfDecoder([]).read(sent[number], everything=True)
        assert decoder.read(sent[number]) == [item for item in whole if item[1] in wanted]


def test_a_truncated_message_does_not_spoil_whole_ones_of_its_length():
    decoder, whole = TfDecoder(["a"]), serialised([("map", "a")])[1]
    longer = serialised([("map", "a_much_longer_name")])[1]
    decoder.read(longer)
    with pytest.raises(ValueError, match="cut short"):
        decoder.read(longer[: len(whole)])
    assert [child for _, child, _ in decoder.read(whole)] == ["a"]
