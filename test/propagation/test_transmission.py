"""A thin dielectric solid is one slab."""

import dataclasses

import numpy as np
import pytest

from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.paths import Interaction
from radar_sim_ros.scene.catalogue import BUILT_IN
from validation import layers
from validation.ranges import RADAR, WAVELENGTH, at, db, plate, rcs, simulator

REFLECTOR = {"asset": "corner_reflector", "size": [0.1] * 3, **at(15)}


def cover(asset, thickness, distance=0.1, width=0.3):
    size, position = [thickness, width, width], [distance + thickness / 2, 0, 0]
    return {"asset": asset, "size": size, "position": position, "material": "plastic"}


def behind(*objects):
    """The power from beyond 5 m, in dB."""
    paths = simulator(*objects).paths(0)
    return db(paths[paths.range > 5].power.sum())


def two_way_loss():
    """Airy's formula at normal incidence, in dB."""
    frequency = RADAR.waveform.centre_frequency
    plastic = BUILT_IN["plastic"].at(frequency)
    index = np.sqrt(plastic.permittivity - 60j * plastic.conductivity * WAVELENGTH)
    echo, delay = (1 - index) / (1 + index), np.exp(-2j * np.pi * index * 0.003 / WAVELENGTH)
    return -2 * db(abs((1 - echo**2) * delay / (1 - (echo * delay) ** 2)) ** 2)


@pytest.mark.parametrize("target", [REFLECTOR, plate(0.1, **at(15)), plate(20, **at(15))])
def test_a_target_behind_a_radome_has_the_two_way_loss_of_one_slab(target):
    def strongest(*objects):
        paths = simulator(*objects).paths(0)
        paths = paths[np.abs(paths.range - 15) < 0.02]
        return db(abs(paths.amplitude @ np.exp(2j * np.pi * paths.range * 2 / WAVELENGTH)) ** 2)

    loss = strongest(target) - strongest(target, cover("box", 0.003))
    assert loss == pytest.approx(two_way_loss(), abs=0.2)


def test_a_pedestrian_is_as_strong_behind_a_solid_as_behind_a_sheet():
    walker = {"asset": "pedestrian", "position": [8, 0, -1]}
    sheet = behind(walker, cover("plate", 0))
    assert behind(walker, cover("box", 0.003)) == pytest.approx(sheet, abs=0.5)


def test_a_thin_solid_reflects_as_one_sheet():
    solid, sheet = (
        db(rcs(simulator(cover(*kind, 10, 0.1), diffuse=False), 10))
        for kind in (("box", 0.003), ("plate", 0))
    )
    assert solid == pytest.approx(sheet, abs=0.2)


def test_metal_within_a_thin_solid_still_casts_its_shadow():
    core = plate(0.25, position=[1.05, 0, 0])
    paths = simulator(REFLECTOR, cover("box", 0.1, 1), core).paths(0)
    assert not paths[np.abs(paths.range - 15) < 0.2].power.any()


def street_behind_layers(**solver):
    stack = [*layers.BUMPER, (None, 0.02), ("glass", 0.002)]
    car = {"asset": "car", "position": [7, 1, -0.5], "velocity": [3, 0, 0]}
    return simulator(*layers.STREET, *layers.boxes(stack), car, rays=5000, **solver)


def test_a_path_lists_its_transmissions_in_order_and_on_its_way():
    paths = street_behind_layers().paths(0)
    paths = paths[np.count_nonzero(paths.kinds == Interaction.TRANSMISSION, axis=1) == 4]
    inner, outer = len(layers.STREET), len(layers.STREET) + 1
    count = np.count_nonzero(paths.kinds, axis=1)
    assert ((paths.kinds != 0) == (np.arange(paths.kinds.shape[1]) < count[:, None])).all()
    stops = np.pad(paths.points, ((0, 0), (1, 1), (0, 0)))
    length = np.linalg.norm(np.diff(stops, axis=1), axis=2).sum(axis=1)
    # The rest is the solids' delay: 2 mm in the plastic and 3 mm in the glass, or more at a slant.
    low, high = np.percentile(2 * paths.range - length, [1, 99])
    assert 4 * 0.002 < low < high < 4 * 0.004

    direct = paths[(paths.bounces == 1) & (count == 5) & paths.touches(layers.WALKER)]
    assert len(direct) > 50
    assert (direct.objects[:, :5] == [inner, outer, layers.WALKER, outer, inner]).all()
    assert (direct.kinds[:, [0, 1, 3, 4]] == Interaction.TRANSMISSION).all()


def test_paths_through_layers_repeat_exactly_and_with_a_kernel_for_each_tree(monkeypatch):
    sim = street_behind_layers()
    first, again = sim.paths(0), sim.paths(0)
    for field in dataclasses.fields(first):
        assert np.array_equal(getattr(first, field.name), getattr(again, field.name))
    monkeypatch.setattr(Caster, "kernel_per_tree", True)
    split = sim.paths(0)
    assert len(split) == pytest.approx(len(first), rel=1e-3)
    assert split[split.range > 1].power.sum() == pytest.approx(
        first[first.range > 1].power.sum(), rel=1e-3
    )
