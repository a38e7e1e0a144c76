"""A frame on a GPU, as far as a CPU can tell: the same products, and no array on the wrong side."""

import subprocess
from dataclasses import replace
from importlib.metadata import files

import numpy as np
import pytest
from stand_in import DEVICE, Apart, counts

from radar_sim_ros import Processor, Product, Simulator, products, simulator
from radar_sim_ros.base.backend import ON_GPU
from radar_sim_ros.base.compiler import cuda
from radar_sim_ros.base.compiler.launch import Target

pytestmark = pytest.mark.skipif(ON_GPU, reason="benchmarks.gpu checks a real GPU")
OTHER = {"position": [20, 10, 0], "start_frequency": 77.9e9, "slope": -20e12, "eirp_dbm": -20}
OTHER |= {"ramp_time": 50e-6, "chirp_interval": 53e-6}
SMALL = {"waveform": {"samples": 128, "chirps": 24}}
RADARS = {
    "tdm": {"sensor": {"preset": "awr1843", "frontend": {"interferers": [OTHER]}, **SMALL}},
    "ddm": {
        "sensor": {"preset": "awr2944", "waveform": {"chirps": 96}},
        "processing": {"cfar": {"method": "ca", "training_cells": 4}},
    },
    "cascade": {"sensor": {"preset": "cascade", "waveform": {"samples": 64, "chirps": 16}}},
    "cells": {
        "sensor": {"preset": "awr1843", "waveform": {"mimo": "bpm", "chirps": 24}},
        "processing": {
            "peak_grouping": False,
            "remove_static_clutter": True,
            "cfar": {"method": "fixed"},
        },
        "solver": {"traces": 2},
    },
}


def scenario(radar, count=3):
    objects = [
        {"name": f"ball{n}", "asset": "sphere", "position": [5 + 3 * n, 2 * n - 2, 0]}
        | {"velocity": [3 * n - 2, 0, 0]}
        for n in range(count)
    ]
    own = {"name": "front", **radar}
    solver = {"method": "facets", **own.pop("solver", {})}
    return {"objects": objects, "radars": [own], "solver": solver}


def on_gpu(monkeypatch, scene):
    monkeypatch.setattr(simulator, "device_for", lambda _: DEVICE)
    return Simulator(scene)


@pytest.mark.parametrize("name", RADARS)
def test_the_gpu_makes_the_cpus_frame(name, monkeypatch):
    outputs = [*products.DEFAULT_OUTPUTS, "range_doppler_azimuth", "range_azimuth_mask"]
    scene = scenario(RADARS[name] | {"outputs": outputs})
    expected, own = Simulator(scene).frame(1), on_gpu(monkeypatch, scene)
    assert abs(own.frame(1).adc - expected.adc).max() < 1.5
    # A sample that rounds to the next count could move a cell across the threshold.
    frame = own.process(posed := own.pose(1), own.trace(posed), expected.adc)
    maps = [
        [
            own.range_doppler.power_db,
            own.range_azimuth.power_db,
            own.arrays["range_doppler_azimuth"],
        ]
        for own in (frame, expected)
    ]
    for found, wanted in zip(*maps, strict=True):
        assert type(found) is np.ndarray and found.dtype == np.float32
        assert abs(found - wanted)[wanted > wanted.max() - 80].max() < 0.1
    masks = (own.arrays["range_azimuth_mask"] for own in (frame, expected))
    assert np.mean(np.equal(*masks)) > 0.999
    for field in ("snr_db", "range_extent", "range_rate_extent", "azimuth_extent", "point_count"):
        np.testing.assert_allclose(frame.labels[field], expected.labels[field], atol=1e-3)
    assert len(frame.points) == len(expected.points) >= 3
    for field in ("x", "y", "velocity", "intensity", "object_id", "origin"):
        ours, theirs = (np.sort(own.points[field]) for own in (frame, expected))
        np.testing.assert_allclose(ours, theirs, atol=0.05)


@pytest.mark.parametrize("name", ["tdm", "ddm"])
def test_an_empty_scene_gives_no_points_on_the_gpu(name, monkeypatch):
    radar = {"sensor": RADARS[name]["sensor"] | {"frontend": "ideal"}}
    assert not len(on_gpu(monkeypatch, scenario(radar, 0)).frame(0).points)


def test_a_cube_that_is_not_an_output_stays_on_the_gpu(monkeypatch):
    radar = {"sensor": "awr1843", "outputs": ["range_doppler", "range_azimuth", "points"]}
    own = on_gpu(monkeypatch, scenario(radar))
    own.frame(0)
    counts.clear()
    own.frame(1)
    assert counts["bytes_down"] < 8 * np.prod(own.scenario.radar().sensor.cube_shape) / 4
    assert counts["waits"] <= 7 and counts["launches"] <= 100


class Strict(Processor):
    def detect(self, spectrum):
        assert type(spectrum.cells) is np.ndarray
        return super().detect(spectrum)


def test_users_code_gets_numpy_arrays_beside_a_gpu(monkeypatch):
    peak = Product("peak", lambda data: np.asarray(data.spectrum.power).max(), ("spectrum",))
    monkeypatch.setitem(products.PRODUCTS, "peak", peak)
    own = on_gpu(monkeypatch, scenario(RADARS["tdm"] | {"outputs": ["peak"]}))
    assert own.frame(0).arrays["peak"] > 0

    processing = {"processor": {"code": __file__, "name": "Strict"}}
    own = on_gpu(monkeypatch, scenario(RADARS["tdm"] | {"processing": processing}))
    assert len(own.frame(0).points) >= 3


def test_the_four_stages_give_the_gpus_own_frame(monkeypatch):
    own = on_gpu(monkeypatch, scenario(RADARS["tdm"]))
    paths = own.trace(scene := own.pose(0))
    adc = own.synthesise(scene, paths)
    assert type(adc) is np.ndarray
    assert own.process(scene, paths, adc).points.tobytes() == own.frame(0).points.tobytes()


def test_nvidias_assembler_accepts_the_kernels_and_each_gets_its_parameters(monkeypatch, tmp_path):
    (assembler,) = (own.locate() for own in files("nvidia-cuda-nvcc-cu12") if own.name == "ptxas")
    launches = []

    def load(source):
        (file := tmp_path / "kernel.ptx").write_bytes(ptx := cuda.ptx(source))
        subprocess.run(
            [assembler, "-O0", "-arch=sm_90", file, "-o", file.with_suffix("")], check=True
        )
        declared = ptx.partition(b".entry entry(")[2].partition(b")")[0].split()
        wide = [own for own in declared if own in (b".b64", b".u64", b".f64")]

        def launch(blocks, threads, words):
            assert len(words) == len(wide) == declared.count(b".param")
            assert [type(own) is float for own in words] == [
                own == "double" for own in source.types
            ]
            launches.append(blocks[0] * threads[0])

        return cuda.launcher(launch)

    target = Target(Apart, lambda _: 0, cuda.own_item, load, atomic=True)

    def run(kernel, shape, *arguments, **constants):
        target.run(kernel, shape, *arguments, **constants)
        assert 0 in np.atleast_1d(shape) or 0 <= launches[-1] - np.prod(shape) < cuda.THREADS
        DEVICE.run(kernel, shape, *arguments, **constants)

    monkeypatch.setattr(simulator, "device_for", lambda _: replace(DEVICE, run=run))
    Simulator(scenario(RADARS["cascade"])).frame(1)
    assert len(launches) > 40
