"""Paths pass through sheets and solids. `validation.layers` compares their loss with theory."""

import dataclasses
import pickle

import numpy as np
import pytest
import trimesh

from radar_sim_ros.propagation import solver
from radar_sim_ros.propagation.paths import Interaction
from radar_sim_ros.scene.catalogue import BUILT_IN
from validation import layers
from validation.ranges import RADAR, WAVELENGTH, at, db, plate, rcs, save_mesh, simulator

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


def test_paths_through_layers_repeat_exactly_and_when_the_table_of_slabs_overflows(monkeypatch):
    sim = street_behind_layers()
    first, again = sim.paths(0), sim.paths(0)
    for field in dataclasses.fields(first):
        assert np.array_equal(getattr(first, field.name), getattr(again, field.name))
    monkeypatch.setattr(solver.Solver, "crossing_rows", 8)
    grown = sim.paths(0)
    assert solver.Solver.crossing_rows > 8
    for field in dataclasses.fields(first):
        assert np.array_equal(getattr(first, field.name), getattr(grown, field.name))


def loss_of(*objects):
    return -db(abs(layers.trihedral_echo(*objects)[0] / layers.trihedral_echo()[0]) ** 2)


def exact_loss(*stack):
    return -db(abs(layers.transfer_matrix(stack, 1, True)[0]) ** 4)


@pytest.mark.parametrize("motion", [{}, {"velocity": [0, 0.001, 0]}])
def test_layers_that_touch_are_all_found(motion):
    stack = [("glass", 0.0001), ("plastic", 0.003), ("glass", 0.0002), ("clear_acrylic", 0.004)]
    bonded = [box | motion for box in layers.boxes(stack)]
    assert loss_of(*bonded) == pytest.approx(exact_loss(*stack), abs=0.1)


@pytest.mark.parametrize(("distance", "walls"), [(3, 2), (0, 1)])
def test_a_hollow_shell_is_as_thick_as_its_walls(tmp_path, distance, walls):
    outer, inner = trimesh.creation.box([1] * 3), trimesh.creation.box([0.98] * 3)
    inner.invert()
    shell = outer + inner
    path = save_mesh(tmp_path / "shell.obj", shell.vertices, shell.faces)
    loss = loss_of({"mesh": path, "material": "plastic", "position": [distance, 0.1, 0.05]})
    assert loss == pytest.approx(walls * exact_loss(("plastic", 0.01)), abs=0.1)


def test_a_closed_room_around_the_radar_has_walls_of_its_materials_thickness():
    room = {"asset": "box", "size": [4, 4, 3], "material": "plastic", "position": [0, 0.1, 0.05]}
    assert loss_of(room) == pytest.approx(two_way_loss(), abs=0.1)


def test_a_large_solid_is_opaque_and_still_reflects():
    paths = simulator(REFLECTOR, cover("box", 2, 3, 2)).paths(0)
    assert not paths.touches(0).any()
    assert paths.touches(1).any()


def test_the_thin_edge_of_a_wheel_is_opaque():
    edge = cover("box", 0.003) | {"material": "turning_wheel"}
    assert not simulator(REFLECTOR, edge).paths(0).touches(0).any()


def test_passing_through_uses_no_depth():
    covers = layers.boxes([*layers.BUMPER, (None, 0.3)] * 2, width=2)
    walker = {"asset": "pedestrian", "position": [8, 0, -1]}
    bare, paths = (simulator(walker, *own, max_depth=1).paths(0) for own in ([], covers))
    loss = db(bare.power.sum() / paths[paths.touches(0)].power.sum())
    assert loss == pytest.approx(2 * two_way_loss(), abs=0.2)


def test_the_ground_behind_a_pane_with_aimed_rays_is_sampled_once():
    ground = {"asset": "ground", "material": "lambert", "position": [0, 0, -0.6]}

    def clutter(*objects):
        paths = simulator(ground, *objects, max_depth=1, fov_deg=[20, 20]).paths(0)
        return db(paths[paths.touches(0)].power.sum())

    loss = clutter() - clutter(cover("box", 0.003, 1, 0.8))
    assert loss == pytest.approx(two_way_loss(), abs=0.3)


def test_traced_and_stored_paths_leave_out_the_same_transmissions():
    sim = street_behind_layers()
    traced = sim.paths(0).without_transmissions()
    stored = pickle.loads(pickle.dumps(sim.paths(0)))
    assert stored.has(Interaction.TRANSMISSION).any()
    assert np.array_equal(np.count_nonzero(traced.kinds, axis=1), stored.bounces)
    for field in dataclasses.fields(traced):
        own = getattr(stored.without_transmissions(), field.name)
        np.testing.assert_array_equal(getattr(traced, field.name), own, strict=True)
