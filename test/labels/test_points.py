from dataclasses import replace

import numpy as np
import pytest
from processing.analytic import C, Target, awr1843, detect
from scipy.spatial.transform import Rotation
from stand_in import DEVICE

from radar_sim_ros.base.device import HOST
from radar_sim_ros.frame import LABEL, POINT, Origin
from radar_sim_ros.labels.boxes import Boxes
from radar_sim_ros.labels.causes import Causes
from radar_sim_ros.labels.echoes import EchoModel
from radar_sim_ros.labels.points import PointLabeller
from radar_sim_ros.processing.angles import unit_vectors
from radar_sim_ros.processing.cloud import DETECTION, MEASURED_FIELDS
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.propagation.path_arrays import Bounces, Waves
from radar_sim_ros.propagation.paths import VERTEX_FIELDS, Interaction, Paths
from radar_sim_ros.scene.model import Link, Model, Surface
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.states import States, rows_of

SENSOR = awr1843()
CLASS_IDS = np.array([1, 2, 8, 9])
SPECULAR, DIFFUSE, TRANSMISSION = (
    Interaction.SPECULAR,
    Interaction.DIFFUSE,
    Interaction.TRANSMISSION,
)


def path(target, *steps, sensor=SENSOR):
    """Return the path of a target, through the given (interaction, object) steps."""
    kinds, objects = np.transpose([*steps, *[(Interaction.NONE, -1)] * (3 - len(steps))])
    toward = unit_vectors(*np.radians([[target.azimuth_deg], [target.elevation_deg]]))
    return Paths(
        amplitude=np.array([np.sqrt(target.power(sensor) / sensor.tx_power)], np.complex64),
        delay=np.array([2 * target.range / C]),
        range_rate=np.array([target.range_rate], float),
        departure=toward,
        arrival=toward,
        kinds=kinds[None].astype(np.uint8),
        objects=objects[None].astype(np.int32),
        points=np.zeros((1, 3, 3)),
    )


def with_causes(paths, sensor=SENSOR, classes=CLASS_IDS, device=HOST):
    waves, bounces = Waves.of(paths, device), Bounces.of(paths, device)
    return waves, Causes.of(waves, bounces, sensor, classes, device=device)


def labelled(detections, paths, sensor=SENSOR, **settings):
    settings = ProcessingSettings(**settings)
    model = EchoModel(sensor, settings)
    echoes = model(*with_causes(paths, sensor), len(CLASS_IDS))
    return PointLabeller(model, settings.steps)(detections, echoes, CLASS_IDS)


def truth(detections, *paths, sensor=SENSOR):
    points = labelled(detections, Paths.concatenate(paths), sensor)
    return points[["object_id", "class_id", "origin"]].tolist()


def test_a_box_is_given_in_the_frame_of_a_yawed_and_moving_radar():
    corners = np.array([[0.0, -1, 0], [4, 1, 0], [4, 1, 1.5]])
    model = Model((Link((Surface("body", "metal", corners, np.array([[0, 1, 2]])),)),), "car")
    car = State(np.array([3.0, 20, 0]), np.eye(3), np.array([5.0, 0, 0]), np.array([0, 0, 0.5]))
    north = Rotation.from_euler("z", 90, degrees=True).as_matrix()
    radar = State(np.array([0, 0, 0.5]), north, np.array([0, 8.0, 0]))
    (label,) = Boxes({1: model}).labels(np.array([1]), States(rows_of([State(), car])), radar, 0)
    assert label["center"] == pytest.approx([20, -5, 0.25])
    assert label["size"] == pytest.approx([4, 2, 1.5])
    assert label["heading"] == pytest.approx(-np.pi / 2)
    assert label["velocity"] == pytest.approx([0.5 * 2 - 8, -5, 0])


def test_nothing_to_label_gives_empty_records():
    assert Boxes({}).labels(np.zeros(0, int), States(rows_of([])), State(), 0).dtype == LABEL
    points = labelled(np.zeros(0, DETECTION), path(Target(5), (DIFFUSE, 0)))
    assert (len(points), points.dtype) == (0, POINT)


@pytest.mark.parametrize(
    ("steps", "owner", "origin"),
    [
        ([(DIFFUSE, 1)], 1, Origin.DIRECT),
        ([(SPECULAR, 3)], 3, Origin.DIRECT),
        ([(TRANSMISSION, 0), (SPECULAR, 2), (TRANSMISSION, 0)], 2, Origin.DIRECT),
        ([(SPECULAR, 3), (DIFFUSE, 1), (SPECULAR, 3)], 1, Origin.MULTIPATH),
        ([(SPECULAR, 0), (SPECULAR, 2)], 2, Origin.MULTIPATH),
        ([(DIFFUSE, 0)], 0, Origin.CLUTTER),
        ([(SPECULAR, 3), (DIFFUSE, 0)], 0, Origin.CLUTTER),
        ([(SPECULAR, 1), (DIFFUSE, 0), (SPECULAR, 1)], 1, Origin.MULTIPATH),
        ([(SPECULAR, 1), (DIFFUSE, 2)], 2, Origin.MULTIPATH),
    ],
)
def test_a_path_belongs_to_a_road_user_and_then_to_its_scatterer_or_last_reflector(
    steps, owner, origin
):
    target = Target(10, 2, 15)
    found = detect(SENSOR, [target])
    assert truth(found, path(target, *steps)) == [(owner, CLASS_IDS[owner], origin)]


def test_a_bounce_off_the_road_makes_no_ghost_and_one_off_a_wall_does():
    target = Target(10, 2, 0)
    found, bounced = detect(SENSOR, [target]), path(target, (SPECULAR, 0), (DIFFUSE, 1))
    for mirror, origin in (([5, 0, -0.5], Origin.DIRECT), ([5, 1, 0], Origin.MULTIPATH)):
        bounced.points[0, :2] = mirror, [9.95, 0, 0]
        leaving = np.array([mirror]) / np.linalg.norm(mirror)
        assert truth(found, replace(bounced, departure=leaving)) == [(1, 2, origin)]


@pytest.mark.parametrize("chirps", [1, 2, 64, 255])
@pytest.mark.parametrize("range_rate", [-8.07, 8.07, -12, 21, 40])
def test_an_aliased_detection_finds_its_paths(range_rate, chirps):
    sensor = awr1843(waveform={"chirps": chirps})
    target = Target(10, range_rate, -20, rcs_dbsm=20)
    found = detect(sensor, [target])
    assert truth(found, path(target, (DIFFUSE, 2)), sensor=sensor) == [(2, 8, Origin.DIRECT)]


def test_direction_tells_apart_two_objects_in_one_cell():
    left, right = Target(10, -5, 30), Target(10, -5, -30, rcs_dbsm=6)
    found = np.concatenate([detect(SENSOR, [left]), detect(SENSOR, [right])])
    labels = truth(found, path(left, (DIFFUSE, 1)), path(right, (DIFFUSE, 2)))
    assert [label[0] for label in labels] == [1, 2]


def test_many_weak_paths_outweigh_one_stronger_path():
    weak = [path(Target(10, rcs_dbsm=-5), (DIFFUSE, 1))] * 5
    labels = truth(detect(SENSOR, [Target(10)]), path(Target(10), (SPECULAR, 3)), *weak)
    assert labels == [(1, 2, Origin.DIRECT)]


@pytest.mark.parametrize("device", [HOST, DEVICE], ids=["cpu", "gpu"])
def test_of_hundreds_of_objects_in_one_cell_the_first_of_the_strongest_is_the_cause(device):
    paths, classes = path(Target(10), (DIFFUSE, 0))[np.zeros(300, int)], np.ones(3000, int)
    paths.objects[:, 0] = 8 * np.arange(300)
    paths.amplitude[[200, 250]] *= 2
    model = EchoModel(SENSOR, settings := ProcessingSettings(), device)
    echoes = model(*with_causes(paths, SENSOR, classes, device), len(classes))
    points = PointLabeller(model, settings.steps)(detect(SENSOR, [Target(10)]), echoes, classes)
    assert points["object_id"].tolist() == [1600]


def test_a_path_that_lists_no_surface_belongs_to_no_object():
    whole = path(Target(10), (DIFFUSE, 1))
    bare = replace(whole, **{name: getattr(whole, name)[:, :0] for name in VERTEX_FIELDS})
    assert DEVICE.get(with_causes(bare, device=DEVICE)[1].owner).tolist() == [-1]


@pytest.mark.parametrize(
    "other", [Target(10, rcs_dbsm=-70), Target(11.5), Target(10, 1), Target(90)]
)
def test_a_detection_that_no_path_explains_is_a_false_alarm(other):
    found = detect(SENSOR, [Target(10)])
    assert truth(found, path(other, (DIFFUSE, 1))) == [(-1, 0, Origin.FALSE_ALARM)]


def test_labelling_keeps_what_was_measured():
    found = detect(SENSOR, [Target(10, 3, 12)])
    points = labelled(found, path(Target(10), (DIFFUSE, 1))[:0])
    assert points[list(MEASURED_FIELDS)].tolist() == found.tolist()


def test_a_detection_rounded_to_coarse_steps_still_finds_its_paths():
    target = Target(10.9, 2.9, rcs_dbsm=-20)
    found = detect(SENSOR, [target])
    found["range"], found["velocity"] = 10, 2
    steps = {"range": 2, "velocity": 2}
    assert labelled(found, path(target, (DIFFUSE, 1)))["object_id"].tolist() == [-1]
    assert labelled(found, path(target, (DIFFUSE, 1)), steps=steps)["object_id"].tolist() == [1]


def test_two_paths_in_antiphase_cancel_only_if_they_share_a_speed_and_a_direction():
    first, model = path(Target(10), (SPECULAR, 1)), EchoModel(SENSOR, ProcessingSettings())

    def snr(*paths):
        whole = Paths.concatenate(paths)
        return model(*with_causes(whole), 4).object_snr[1]

    for target, gain in ((Target(10), 0), (Target(10, 1), 2), (Target(10, 0, 20), 2)):
        second = replace(path(target, (SPECULAR, 1)), amplitude=-first.amplitude)
        assert snr(first, second) / snr(first) == pytest.approx(gain, abs=1 if gain else 1e-6)
