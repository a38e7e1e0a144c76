from dataclasses import fields

import numpy as np
import pytest

from radar_sim_ros import Interaction, Paths, Processor, UserError, load_sensor, synthesise
from validation.ranges import SENSOR, at, db, simulator

GROUND, REFLECTOR = 0, 1


@pytest.fixture(scope="module")
def paths():
    ground = {"asset": "ground", "position": [0, 0, -1]}
    return simulator(ground, {"asset": "corner_reflector", **at(12)}, rays=5000).paths(0)


@pytest.fixture
def saved(paths, tmp_path):
    paths.save(tmp_path / "paths.npz")
    return tmp_path / "paths.npz"


def rewrite(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive) | changes
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})


def test_masks_pick_paths_by_object_and_by_kind(paths):
    for index in (GROUND, REFLECTOR):
        assert paths.touches(index).tolist() == [index in row for row in paths.objects.tolist()]
    for kind in list(Interaction)[1:]:
        assert paths.has(kind).tolist() == [kind in row for row in paths.kinds.tolist()]
    assert paths.touches(GROUND, REFLECTOR).all()
    assert not paths.touches(2).any()
    assert paths.has(Interaction.DIFFUSE, Interaction.OPTICS).all()

    direct = paths[~paths.touches(GROUND) & paths.has(Interaction.OPTICS)]
    assert direct.range[direct.power.argmax()] == pytest.approx(12, abs=0.005)
    mirrored = paths[paths.touches(GROUND) & paths.has(Interaction.OPTICS)]
    assert len(mirrored) and mirrored.has(Interaction.SPECULAR).all()


def test_a_mask_refuses_what_would_match_nothing_or_only_padding(paths):
    for index in ("object0", -1):
        with pytest.raises(UserError, match="not an index"):
            paths.touches(index)
    for kind in ("diffuse", Interaction.NONE):
        with pytest.raises(UserError, match="not a kind"):
            paths.has(kind)


@pytest.mark.parametrize("which", [slice(None), slice(1), slice(0)])
def test_saved_paths_come_back_unchanged(paths, tmp_path, which):
    paths[which].save(str(tmp_path / "any name"))
    loaded = Paths.load(str(tmp_path / "any name"))
    for field in fields(Paths):
        expected = getattr(paths[which], field.name)
        np.testing.assert_array_equal(getattr(loaded, field.name), expected, strict=True)
    assert [path.name for path in tmp_path.iterdir()] == ["any name"]


@pytest.mark.parametrize(
    "waveform",
    [
        {"slope": 10e12},
        {"slope": 60e12, "samples": 256, "sample_rate": 10e6, "chirps": 64},
        {"samples": 64, "chirps": 128, "chirp_interval": 30e-6},
    ],
)
def test_loaded_paths_give_the_same_target_with_another_waveform(tmp_path, waveform):
    velocity = -3 * np.array(at(1, 20)["position"])
    sim = simulator({"asset": "corner_reflector", **at(15, 20), "velocity": list(velocity)})
    sim.paths(0).save(tmp_path / "paths.npz")
    traced = sim.scenario.radar().sensor

    sensor = load_sensor(SENSOR | {"waveform": waveform})
    processor = Processor(sensor)
    adc = synthesise(Paths.load(tmp_path / "paths.npz"), sensor)
    target = processor.detect(processor.spectrum(adc))[0]
    assert target["range"] == pytest.approx(15 - 3 * traced.frame_duration / 2, abs=0.02)
    assert target["velocity"] == pytest.approx(-3, abs=0.02)
    assert np.degrees(target["azimuth"]) == pytest.approx(20, abs=0.3)
    trihedral = 4 * np.pi * 0.1**4 / (3 * traced.waveform.wavelength**2)
    assert target["rcs"] == pytest.approx(db(trihedral), abs=1)


def test_a_failed_save_leaves_the_earlier_file(paths, saved, monkeypatch):
    def fill_the_disk(file, *_, **__):
        file.write(b"PK")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", fill_the_disk)
    with pytest.raises(UserError, match=r"paths\.npz: No space"):
        paths[:1].save(saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert len(Paths.load(saved)) == len(paths)


def test_an_unwritable_path_is_named_in_the_error(paths, tmp_path):
    with pytest.raises(UserError, match=r"paths\.npz: No such file"):
        paths.save(tmp_path / "absent" / "paths.npz")
    with pytest.raises(UserError, match="is a folder"):
        paths.save(tmp_path)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(b""), "truncated"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "truncated"),
        (flip_a_bit, "damaged"),
        (lambda path: path.write_text("objects: []"), "not a file in the format"),
        (lambda path: np.savez(path, adc=np.zeros(3)), "not a file in the format"),
        (lambda path: rewrite(path, format="another/format"), "not a file in the format"),
        (lambda path: rewrite(path, format_version=3), "version 3.*upgrade"),
        (lambda path: rewrite(path, delay=np.array([{}])), "damaged"),
        (lambda path: rewrite(path, arrival=None), "arrival: is missing"),
        (lambda path: rewrite(path, range_rate=np.zeros(2)), "range_rate: .* does not fit"),
    ],
)
def test_a_file_that_cannot_be_loaded_is_named_with_the_cause(saved, spoil, message):
    spoil(saved)
    with pytest.raises(UserError, match=rf"paths\.npz: .*{message}"):
        Paths.load(saved)


def test_a_patterns_phase_is_applied_on_the_way_out_and_back():
    flat = {"angle_deg": [-90, 90], "gain_dbi": [0, 0]}
    echoes = []
    for azimuth in (flat, flat | {"phase_deg": [-45, 45]}):
        antennas = {"pattern": {"cuts": {"azimuth": azimuth, "elevation": flat}}}
        target = {"rcs_dbsm": 0, "position": at(10, 30)["position"]}
        paths = simulator(target, radar={"sensor": SENSOR | {"antennas": antennas}}).paths(0)
        echoes.append(paths.amplitude.sum())
    assert np.angle(echoes[1] / echoes[0], deg=True) == pytest.approx(-30, abs=0.01)
