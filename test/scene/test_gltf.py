import base64
import json

import DracoPy
import numpy as np
import pytest
from scene.mesh_files import read_animated, read_model
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation, Slerp

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.playback import Animation
from radar_sim_ros.scene.model import Progress
from radar_sim_ros.scene.motion import State

CORNERS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1]], "f4")
TYPES = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}


def z_up(points):
    return np.asarray(points) @ np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


class File:
    """One triangle on node 0, for a test to add to."""

    def __init__(self, path):
        self.path, self.data = path, b""
        self.json = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": []}
        self.primitive, self.node = {"attributes": {"POSITION": self.add(CORNERS)}}, {"mesh": 0}
        self.json |= {"meshes": [{"primitives": [self.primitive]}], "nodes": [self.node]}

    def view(self, values, **keys):
        view = {"buffer": 0, "byteOffset": len(self.data), "byteLength": values.nbytes, **keys}
        self.json["bufferViews"].append(view)
        self.data += values.tobytes() + bytes(-values.nbytes % 4)
        return {"bufferView": len(self.json["bufferViews"]) - 1}

    def add(self, values, dtype="f4", **keys):
        values = np.array(values, dtype)
        kind = "SCALAR" if values.ndim == 1 else f"VEC{values.shape[1]}"
        stated = {"componentType": TYPES[dtype], "count": len(values), "type": kind}
        self.json["accessors"].append(stated | self.view(values) | keys)
        return len(self.json["accessors"]) - 1

    def clip(self, path, times, values, sampler="LINEAR", node=0, name=None):
        keys = {"input": self.add(times), "output": self.add(values), "interpolation": sampler}
        channel = {"sampler": 0, "target": {"node": node, "path": path}}
        clip = {"name": name, "samplers": [keys], "channels": [channel]}
        self.json.setdefault("animations", []).append(clip)

    def saved(self):
        uri = "data:application/octet-stream;base64," + base64.b64encode(self.data).decode()
        self.path.write_text(json.dumps({"buffers": [{"uri": uri}]} | self.json))
        return self.path

    def played(self, **keys):
        return read_animated(self.saved(), Animation(**keys), moved=False)


@pytest.fixture
def file(tmp_path):
    return File(tmp_path / "it.gltf")


def places(model, time):
    return np.concatenate(model.posed(State(), time))


def velocities(model, time):
    (link,), progress = model.links, Progress(time, 0, 0)
    if link.deformation:
        return link.shape_velocity(progress)
    return link.joint(progress).velocity_at(places(model, time))


@pytest.mark.parametrize(
    ("mode", "triangles"),
    [(5, [[0, 1, 2], [1, 3, 2], [2, 3, 4]]), (6, [[1, 2, 0], [2, 3, 0], [3, 4, 0]])],
)
def test_strips_and_fans_become_triangles(file, mode, triangles):
    file.primitive |= {"mode": mode, "attributes": {"POSITION": file.add(np.eye(5, 3))}}
    assert read_model(file.saved()).links[0].triangles.tolist() == triangles


def test_an_interleaved_normalised_accessor_with_sparse_values(file):
    stored = np.array([[32767, 0, 0, 9], [0, -32768, 0, 9], [5, 5, 5, 9]], "i2")
    sparse = {
        "count": 1,
        "indices": file.view(np.array([2], "u1")) | {"componentType": 5121},
        "values": file.view(np.array([0, 0, 32767], "i2")),
    }
    keys = {"normalized": True, "sparse": sparse, **file.view(stored, byteStride=8)}
    file.primitive["attributes"]["POSITION"] = file.add(CORNERS, "i2", **keys)
    file.json["extensionsRequired"] = ["KHR_mesh_quantization", "KHR_texture_transform"]
    np.testing.assert_allclose(places(file.played(), 0), z_up(np.diag([1, -1, 1])), atol=1e-12)


def test_instances_are_all_placed(file):
    shifts = {"TRANSLATION": file.add([[0, 0, 0], [5, 0, 0]])}
    file.node |= {"scale": [2, 2, 2]}
    file.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": shifts}}
    expected = 2 * z_up([*CORNERS, *CORNERS + np.array([5, 0, 0])])
    np.testing.assert_allclose(places(file.played(), 0), expected, atol=1e-12)


def test_a_turning_node_is_a_joint_that_slerps_the_short_way(file):
    turns = Rotation.from_rotvec([[0.2, 0, 0.1], [0.3, 2, 0]])
    file.clip("rotation", [0, 2], turns.as_quat() * [[1], [-1]])
    file.node |= {"translation": [3, 4, 5], "scale": [1, -2, 3]}
    model = file.played()

    def expected(time):
        return z_up(Slerp([0, 2], turns)(time).apply(CORNERS * [1, -2, 3]) + np.array([3, 4, 5]))

    assert model.links[0].joint
    assert not model.links[0].deformation
    np.testing.assert_allclose(places(model, 0.6), expected(0.6), atol=1e-6)
    rate = (expected(0.601) - expected(0.599)) / 0.002
    np.testing.assert_allclose(velocities(model, 0.6), rate, atol=1e-3)


def test_a_node_that_turns_under_an_uneven_scale_deforms(file):
    file.json["nodes"].append({"children": [0], "scale": [3, 1, 1]})
    file.clip("rotation", [0, 1], [[0, 0, 0, 1], [0, 0, 0.5**0.5, 0.5**0.5]])
    expected = Rotation.from_euler("z", 45, degrees=True).apply(CORNERS) * [3, 1, 1]
    np.testing.assert_allclose(places(file.played(), 0.5), z_up(expected), atol=1e-6)


def test_a_cubic_spline_is_hermites(file):
    times, (values, slopes) = [0, 0.5, 2], np.random.default_rng(0).normal(size=(2, 3, 3))
    keys = np.stack([slopes, values, slopes], axis=1).reshape(-1, 3)
    file.clip("translation", times, keys, "CUBICSPLINE")
    model, curve = file.played(), CubicHermiteSpline(times, values, slopes)
    for time in (0.2, 1.3):
        np.testing.assert_allclose(places(model, time), z_up(CORNERS + curve(time)), atol=1e-6)
        np.testing.assert_allclose(velocities(model, time)[0], z_up(curve(time, 1)), atol=3e-3)


@pytest.mark.parametrize("path", ["translation", "scale"])
def test_a_step_has_no_velocity(file, path):
    file.clip(path, [0, 1, 2], [[1, 1, 1], [2, 2, 2], [3, 3, 3]], "STEP")
    model = file.played()
    assert np.abs(places(model, 1.01) - places(model, 0.99)).max() == pytest.approx(1)
    for time in (0.99995, 1, 1.00005, 2):
        assert not velocities(model, time).any()


@pytest.mark.parametrize("path", ["translation", "scale"])
def test_an_open_clip_starts_again_with_no_spike_or_holds_its_end(file, path):
    file.clip(path, [0, 2], [[1, 1, 1], [7, 1, 1]])
    model = file.played()
    np.testing.assert_allclose(places(model, 2.5), places(model, 0.5))
    for time in (1.99995, 2, 2.00005, 4):
        np.testing.assert_allclose(velocities(model, time)[0], [3, 0, 0], atol=1e-6)
    np.testing.assert_allclose(places(file.played(loop=False), 9), places(model, 2))


def test_a_clip_that_is_a_frame_short_of_closing_turns_steadily_through_its_ends(file):
    frames = np.arange(1, 25)
    file.clip(
        "rotation",
        frames / 24,
        Rotation.from_rotvec(np.outer(frames, [0, np.pi / 12, 0])).as_quat(),
    )
    (link,) = file.played().links
    spin = [link.joint(Progress(t, 0, 0)).angular_velocity[2] for t in np.arange(0, 2.2, 0.01)]
    assert spin == pytest.approx([2 * np.pi] * len(spin), rel=0.015)


def test_morphs_come_before_skinning_and_the_meshs_own_node_is_ignored(file):
    file.json["nodes"] += [{"children": [2]}, {"translation": [0, 4, 0], "scale": [2, 2, 2]}]
    file.json["skins"] = [{"joints": [1, 2]}]
    file.node |= {"skin": 0, "translation": [99, 0, 0]}
    file.primitive["targets"] = [{"POSITION": file.add(np.ones((3, 3)))}]
    for n, weight in enumerate((51, 204)):
        file.primitive["attributes"] |= {
            f"JOINTS_{n}": file.add([[n, 0, 0, 0]] * 3, "u1"),
            f"WEIGHTS_{n}": file.add([[weight, 0, 0, 0]] * 3, "u1", normalized=True),
        }
    file.clip("weights", [0, 2], [0, 1])
    expected = 0.2 * (CORNERS + 0.5) + 0.8 * (2 * (CORNERS + 0.5) + [0, 4, 0])
    np.testing.assert_allclose(places(file.played(), 1), z_up(expected), atol=1e-6)


def test_clips_play_together_unless_they_clash_and_can_be_chosen(file):
    file.clip("translation", [0, 2], [[0, 0, 0], [2, 0, 0]], name="slow")
    file.clip("translation", [0, 2], [[0, 0, 0], [20, 0, 0]], name="fast")
    file.clip("scale", [0, 2], [[1, 1, 1], [201, 1, 1]])
    choices = [{}, {"clip": "fast"}, {"clip": ["fast", 2]}, {"clip": []}]
    choices.append({"clip": "slow", "rate": 0.25, "offset": 0.5})
    found = [places(file.played(**keys), 1)[0, 0] for keys in choices]
    assert found == pytest.approx([102, 11, 111, 1, 1.75])
    with pytest.raises(UserError, match="unknown clip 'fats'; did you mean 'fast'"):
        file.played(clip="fats")
    with pytest.raises(UserError, match="its clip neither walks nor rolls"):
        file.played(clip="slow", drive="distance")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "needs EXT_meshopt_compression"),
        ({"buffers": [{"uri": "https://example.invalid/a.bin"}]}, "needs 'https://example"),
        ({"buffers": [{"uri": "lost%20one.bin"}]}, "there is no file .*lost one.bin"),
        ({"buffers": [{"uri": "data:;base64,AAAA"}]}, "is cut short"),
        ({"asset": {"version": "1.0"}}, "is glTF 1.0"),
        ({"nodes": [{"children": [1]}, {"children": [1]}]}, "node 1 is .* its own ancestor"),
        ({"nodes": [{}]}, "holds no triangles"),
    ],
)
def test_what_cannot_be_loaded_is_named(file, change, cause):
    file.json |= change
    with pytest.raises(UserError, match=cause):
        file.played()


def test_an_editors_byte_order_mark_and_line_ends_change_nothing(file):
    text = json.dumps(json.loads(file.saved().read_text()), indent=1)
    file.path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    np.testing.assert_allclose(places(read_model(file.path), 0), z_up(CORNERS), atol=1e-12)


def test_khronos_samples_have_the_links_that_their_motion_needs(load, data):
    def kinds(name):
        (path,) = (data / "meshes/gltf" / name).glob("glTF-[BE]*/*.gl*")
        links = load(mesh=path).links
        return "".join("J" if k.joint else "D" if k.deformation else "-" for k in links)

    assert kinds("CesiumMilkTruck") == "-JJ"
    assert kinds("InterpolationTest") == "-JJJJJJDDD"
    assert kinds("NegativeScaleTest") == "-"
    for name in ("AnimatedMorphCube", "CesiumMan", "RiggedFigure", "SimpleSkin"):
        assert kinds(name) == "D"


def compressed(file, required=True):
    """The primitive gets Draco data for a triangle of twice the size."""
    data = DracoPy.encode(2 * CORNERS, np.array([[0, 1, 2]]), preserve_order=True)
    (position,) = DracoPy.decode(data).attributes
    stated = file.view(np.frombuffer(data, "u1")) | {
        "attributes": {"POSITION": position["unique_id"]}
    }
    file.primitive["extensions"] = {"KHR_draco_mesh_compression": stated}
    file.json["extensionsRequired" if required else "extensionsUsed"] = [
        "KHR_draco_mesh_compression"
    ]


@pytest.mark.parametrize("required", [True, False])
def test_draco_data_is_decoded(file, required):
    compressed(file, required)
    del file.json["accessors"][0]["bufferView"]
    assert places(file.played(), 0) == pytest.approx(z_up(2 * CORNERS), abs=1e-3)


def test_plain_arrays_beside_draco_data_are_preferred(file):
    compressed(file, required=False)
    assert places(file.played(), 0) == pytest.approx(z_up(CORNERS))


@pytest.mark.parametrize(
    "name",
    [
        "KHR_materials_variants",
        "KHR_texture_basisu",
        "KHR_lights_punctual",
        "KHR_techniques_webgl",
        "KHR_xmp_json_ld",
        "KHR_animation_pointer",
        "MOZ_lightmap",
    ],
)
def test_a_required_extension_about_appearance_does_not_matter(file, name):
    file.json |= {"extensionsRequired": [name], "materials": [{"extensions": {"MOZ_lightmap": {}}}]}
    file.primitive["material"] = 7
    assert places(file.played(), 0) == pytest.approx(z_up(CORNERS))


@pytest.mark.parametrize("key", ["extensionsRequired", "extensionsUsed"])
def test_meshopt_compression_is_named(file, key):
    name = "EXT_meshopt_compression"
    file.json |= {key: [name], "buffers": [{"extensions": {name: {"fallback": True}}}]}
    with pytest.raises(UserError, match=f"needs {name}"):
        file.played()


def test_a_clip_with_no_keys_or_channels_does_nothing(file):
    file.clip("translation", [], np.zeros((0, 3)))
    file.json["animations"].append({})
    assert places(file.played(), 1) == pytest.approx(z_up(CORNERS))


def test_a_cameras_clip_does_not_lengthen_the_loop(file):
    file.clip("translation", [0, 0.5, 1], [[0, 0, 0], [1, 0, 0], [0, 0, 0]])
    file.json["nodes"].append({"camera": 0})
    file.clip("translation", [0, 10], [[0, 0, 0], [9, 0, 0]], node=1)
    assert places(file.played(), 3.25) == pytest.approx(z_up(CORNERS) + np.array([0.5, 0, 0]))
