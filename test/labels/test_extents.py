"""Labels against the maps of each object's direct echo alone."""

import numpy as np
import pytest

from radar_sim_ros import Interaction, Processor, Simulator, load_sensor
from radar_sim_ros.frame import Origin
from radar_sim_ros.synthesis.echoes import sum_echoes

ASSETS = ("car", "pedestrian", "cyclist", "truck", "pole", "sign", "corner_reflector", "guard_rail")
GROUND = {"name": "ground", "asset": "ground"}


def random_scenario(seed, preset):
    """Eight objects at random places, headings and speeds, seen from a moving radar."""
    rng, sensor = np.random.default_rng(seed), load_sensor(preset)
    max_range, fov_deg = (
        min(sensor.waveform.max_range, 70),
        min(sensor.antennas.pattern.coverage_deg[0], 130),
    )
    objects = []
    for number, asset in enumerate(ASSETS):
        place = (
            rng.uniform(0.25, 0.9)
            * max_range
            * np.exp(1j * np.radians(rng.uniform(-fov_deg, fov_deg) / 2))
        )
        heading = rng.uniform(-180, 180)
        velocity = rng.uniform(0, (15, 2, 6, 12, 0, 0, 0, 0)[number]) * np.exp(
            1j * np.radians(heading)
        )
        pose = {
            "position": [place.real, place.imag, 0.5 * (number == 6)],
            "rpy_deg": [0, 0, heading],
        }
        objects.append(
            {"name": asset, "asset": asset, "velocity": [velocity.real, velocity.imag, 0], **pose}
        )
    radar = {"name": "r", "sensor": preset, "position": [0, 0, 0.6], "outputs": ["labels"]}
    radar["velocity"] = [rng.uniform(0, 12), 0, 0]
    return {
        "seed": seed,
        "objects": [*objects, GROUND],
        "radars": [radar],
        "solver": {"rays": 20000},
    }


def shares_within_extents(scenario):
    """For each visible object, the share of its direct echo within its extents in both maps."""
    simulator = Simulator(scenario)
    sensor, paths = simulator.scenario.radar().sensor, simulator.paths(0)
    processor = Processor(sensor)
    direct = (paths.bounces == 1) | (paths.kinds[:, 0] == Interaction.OPTICS) & ~paths.has(
        Interaction.SPECULAR, Interaction.DIFFUSE, Interaction.DIFFRACTION
    )
    bounced_off = np.where(paths.kinds == Interaction.TRANSMISSION, -1, paths.objects)
    shares = {}
    for label in simulator.frame(0).labels:
        if not label["visible"]:
            continue
        own = paths[direct & (bounced_off == label["id"]).any(axis=1)]
        spectrum = processor.spectrum(sum_echoes(own, sensor) / np.float32(sensor.adc_scale))
        held = []
        for power, (low, high), period in (
            (
                processor.range_doppler(spectrum),
                label["range_rate_extent"],
                2 * sensor.max_velocity,
            ),
            (processor.range_azimuth(spectrum), label["azimuth_extent"], 2 * np.pi),
        ):
            near, far = label["range_extent"]
            rows = (near <= power.range) & (power.range <= far)
            linear = 10 ** (power.power_db.astype(float) / 10)
            held.append(
                linear[rows][:, (power.columns - low) % period <= high - low].sum() / linear.sum()
            )
        shares[simulator.scenario.objects[label["id"]].name] = min(held)
    return shares


@pytest.mark.parametrize(
    ("seed", "preset"),
    [
        (0, "awr1843"),
        (1, "awr1843"),
        (2, "awr1843"),
        (3, "iwr6843"),
        (4, "long_range"),
        (5, "awr2944"),
    ],
)
def test_extents_hold_90_percent_of_each_objects_direct_echo(seed, preset):
    shares = shares_within_extents(random_scenario(seed, preset))
    assert len(shares) >= 3
    assert {name: share for name, share in shares.items() if share < 0.9} == {}


def frame_of(*objects, **radar):
    radar = {"name": "r", "sensor": "awr1843", "position": [0, 0, 0.6]} | radar
    return Simulator({"objects": objects, "radars": [radar]}).frame(0)


def test_a_reflectors_extents_are_its_main_lobes_and_its_snr_matches_its_detection():
    velocity = {"position": [12, 0, 0.6], "velocity": [8.05, 0, 0]}
    frame = frame_of({"name": "t", "asset": "corner_reflector", **velocity})
    (label,), point = frame.labels, frame.points[0]
    assert label["range_extent"] == pytest.approx([11.7, 12.6], abs=0.25)
    # It straddles the end of the Doppler axis.
    assert label["range_rate_extent"] == pytest.approx([7.92, 8.2], abs=0.07)
    assert np.degrees(label["azimuth_extent"]) == pytest.approx([-20, 20], abs=4)
    assert label["snr_db"] == pytest.approx(point["intensity"], abs=1)


def test_occluded_and_out_of_view_objects_are_not_visible_and_distant_ones_have_no_label():
    wall = {
        "name": "wall",
        "asset": "box",
        "size": [0.3, 4, 4],
        "position": [6, 0, 1],
        "material": "concrete",
    }
    places = {
        "hidden": [10, 0, 0],
        "seen": [10, 7, 0],
        "behind": [-5, 0, 0],
        "far": [60, 50, 0],
        "gone": [400, 0, 0],
    }
    frame = frame_of(
        wall, *({"name": n, "asset": "pedestrian", "position": p} for n, p in places.items())
    )
    visible = {frame.names[label["id"]]: label["visible"] for label in frame.labels}
    assert visible == {"wall": True, "hidden": False, "seen": True, "behind": False, "far": False}
    assert np.isnan(frame.labels["range_extent"][~frame.labels["visible"]]).all()


def test_ghosts_beyond_a_guard_rail_belong_to_the_right_car():
    cars = [
        {"name": "near", "asset": "car", "position": [11, -0.5, 0], "velocity": [3, 0, 0]},
        {"name": "far", "asset": "car", "position": [20, -4, 0], "velocity": [6, 0, 0]},
    ]
    rail = {"name": "rail", "asset": "guard_rail", "position": [15, 3, 0], "size": [40, 0.2, 0.75]}
    points = frame_of(*cars, rail, GROUND).points
    beyond = points[(points["y"] > 3.8) & (points["velocity"] > 1) & (points["intensity"] > 12)]
    assert set(beyond["origin"]) == {Origin.MULTIPATH}
    # Each ghost is nearer in range to its own car than to the other.
    assert np.array_equal(beyond["object_id"], beyond["range"] > 16)
    assert set(beyond["object_id"]) == {0, 1}
    assert {Origin.DIRECT} == {points[points["object_id"] == car][0]["origin"] for car in (0, 1)}
