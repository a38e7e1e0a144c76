"""Each format, read by its own devkit, against the scenario's motion in closed form."""

import csv
import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from export.devkits import devkit
from matplotlib.figure import Figure
from matplotlib.path import Path as Polygon
from PIL import Image

from radar_sim_ros import Dataset, load_sensor
from radar_sim_ros.cli.main import main
from radar_sim_ros.frame import Origin

SENSOR = {"preset": "awr1843", "waveform": {"chirps": 64, "frame_rate": 20}}
MIDDLE = load_sensor(SENSOR).frame_duration / 2
FRAMES = 13
OBJECTS = {  # The asset, its start, its yaw in degrees and its speed.
    "ego": ("car", (-20, -5), 30, 3),
    "car": ("car", (-9, 5), 60, 5),
    "truck": ("truck", (-1, -1), -10, 0),
    "walker": ("pedestrian", (-14, 3.5), -60, 1.4),
    "rider": ("cyclist", (-11, -2.5), 200, 2),
}
IDS = list(OBJECTS)
SCENARIO = {
    "dataset": {
        "sequences": 2,
        "frames": FRAMES,
        "test_share": 0.5,
        "outputs": ["points", "labels", "range_doppler", "range_azimuth"],
    },
    "solver": {"rays": 5000, "max_depth": 1},
    "objects": [
        {"name": name, "asset": asset, "position": [*xy, 0], "rpy_deg": [0, 0, yaw], "speed": speed}
        for name, (asset, xy, yaw, speed) in OBJECTS.items()
    ],
    "radars": [
        {"name": "front", "parent": "ego", "sensor": SENSOR, "position": [2.3, 0, 0.6]},
        {
            "name": "corner",
            "parent": "ego",
            "sensor": SENSOR,
            "position": [2.4, 0.8, 0.9],
            "rpy_deg": [175, 8, 20],
            "time_offset": 0.01,
        },
    ],
}


def truth(name, seconds):
    """An object's position, yaw and velocity on the ground."""
    _, start, yaw, speed = OBJECTS[name]
    yaw = math.radians(yaw)
    velocity = speed * np.array([math.cos(yaw), math.sin(yaw)])
    return start + velocity * seconds, yaw, velocity


def own_points(frame, name):
    points = frame.points
    return (points["object_id"] == IDS.index(name)) & (points["origin"] == Origin.DIRECT)


def run(line):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(line.split())


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "scene.yaml").write_text(json.dumps(SCENARIO))
    run(f"dataset {folder}/scene.yaml -o {folder}/data --workers 1")
    for name in ("nuscenes", "kitti", "coco"):
        run(f"export {folder}/data --format {name} -o {folder / name}")
    data = Dataset(folder / "data")
    frames = {(data.locate(n)[0].index, f.radar, f.index): f for n, f in enumerate(data)}
    return SimpleNamespace(folder=folder, frames=frames)


@pytest.fixture(scope="module")
def nusc(made):
    return devkit("nuscenes").NuScenes("v1.0-trainval", str(made.folder / "nuscenes"), False)


def samples(nusc, scene):
    token = scene["first_sample_token"]
    while token:
        yield (sample := nusc.get("sample", token))
        token = sample["next"]


def object_name(nusc, annotation):
    instance = nusc.get("sample_annotation", annotation)["instance_token"]
    return nusc.get("instance", instance)["object_name"]


def test_nuscenes_points_lie_in_their_boxes_and_have_their_velocity(made, nusc):
    cloud_type = devkit("nuscenes.utils.data_classes").RadarPointCloud
    inside, errors = [], {"car": [], "truck": []}
    for index, sample in enumerate(samples(nusc, nusc.scene[1])):
        for radar in ("front", "corner"):
            frame = made.frames[1, radar, index]
            path, boxes, _ = nusc.get_sample_data(sample["data"][f"RADAR_{radar.upper()}"])
            cloud = cloud_type.from_file(path).points
            assert cloud.shape == (18, len(frame.points))
            assert np.array_equal(cloud[5], frame.points["rcs"])
            for box in boxes:
                name = object_name(nusc, box.token)
                own = cloud[:, own_points(frame, name)]
                local = box.rotation_matrix.T @ (own[:3] - box.center[:, None])
                inside += list((abs(local[:2].T) < box.wlh[[1, 0]] / 2 + 0.5).all(axis=1))
                if name in errors:
                    rays = own[:2] / np.linalg.norm(own[:2], axis=0)
                    for rows, less in ((own[8:10], 0), (own[6:8], truth("ego", 0)[2])):
                        velocity = (truth(name, 0)[2] - less) @ frame.pose.rotation[:2, :2]
                        errors[name] += list(np.hypot(*(rows - rays * (velocity @ rays))))
                    assert np.median(own[3]) == {"car": 0, "truck": 1}[name]
    assert len(inside) > 200 and np.mean(inside) > 0.9
    assert all(len(found) > 50 and np.median(found) < 0.15 for found in errors.values())


def test_nuscenes_sweeps_of_both_radars_pile_up_on_a_parked_truck(nusc):
    *_, last = samples(nusc, nusc.scene[0])
    cloud_type = devkit("nuscenes.utils.data_classes").RadarPointCloud
    _, boxes, _ = nusc.get_sample_data(last["data"]["LIDAR_TOP"])
    (truck,) = [box for box in boxes if box.name == "vehicle.truck"]
    for channel in ("RADAR_FRONT", "RADAR_CORNER"):
        cloud, lags = cloud_type.from_file_multisweep(nusc, last, channel, "LIDAR_TOP", FRAMES)
        still = (cloud.points[3] == 1) & (cloud.points[0] > 12)
        local = truck.rotation_matrix.T @ (cloud.points[:3, still] - truck.center[:, None])
        assert np.ptp(lags) == pytest.approx(0.6, abs=1e-5)
        beyond = (abs(local[:2].T) - truck.wlh[[1, 0]] / 2).max(axis=1)
        assert len(beyond) >= FRAMES and np.median(abs(beyond)) < 0.25
    mount = nusc.get("sample_data", last["data"]["RADAR_CORNER"])["calibrated_sensor_token"]
    assert nusc.get("calibrated_sensor", mount)["translation"] == pytest.approx([0.1, 0.8, 0.3])


def test_nuscenes_scores_the_scenarios_own_motion_as_perfect(nusc, tmp_path):
    kinds = {
        "car": ("car", "vehicle.moving", [1.8, 4.5, 1.45]),
        "truck": ("truck", "vehicle.parked", [2.5, 8, 3.4]),
        "rider": ("bicycle", "cycle.with_rider", [0.6, 1.8, 1.75]),
    }
    results = {}
    for index, sample in enumerate(samples(nusc, nusc.scene[0])):
        results[sample["token"]] = []
        for name, (kind, attribute, size) in kinds.items():
            position, yaw, velocity = truth(name, index / 20 + MIDDLE)
            results[sample["token"]].append(
                {
                    "sample_token": sample["token"],
                    "translation": [*position, size[2] / 2],
                    "size": size,
                    "rotation": [math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)],
                    "velocity": list(velocity),
                    "detection_name": kind,
                    "detection_score": 1.0,
                    "attribute_name": attribute,
                }
            )
    (tmp_path / "found.json").write_text(json.dumps({"meta": {}, "results": results}))
    config = devkit("nuscenes.eval.common.config").config_factory("detection_cvpr_2019")
    evaluation = devkit("nuscenes.eval.detection.evaluate").DetectionEval(
        nusc, config, str(tmp_path / "found.json"), "sim_val", str(tmp_path), verbose=False
    )
    metrics, _ = evaluation.evaluate()
    for kind, *_ in kinds.values():
        assert metrics.mean_dist_aps[kind] == pytest.approx(1)
    for kind in ("car", "truck"):  # A rider's box follows the legs.
        for error in ("trans_err", "scale_err", "orient_err", "vel_err", "attr_err"):
            assert metrics.get_label_tp(kind, error) < 2e-3, (kind, error)


def test_nuscenes_links_each_object_through_its_scene_and_scenes_do_not_overlap(nusc):
    assert sorted(row["object_name"] for row in nusc.instance) == sorted(IDS[1:] * 2)
    for instance in nusc.instance:
        row = nusc.get("sample_annotation", instance["last_annotation_token"])
        for _ in range(FRAMES - 1):
            assert row["visibility_token"] in ("1", "2", "3", "4")
            row = nusc.get("sample_annotation", row["prev"])
        assert (row["token"], row["prev"]) == (instance["first_annotation_token"], "")
    assert (np.diff([sample["timestamp"] for sample in nusc.sample]) > 0).all()


def test_nuscenes_draws_a_radars_points_and_boxes(nusc):
    axes = Figure().subplots()
    token = nusc.sample[0]["data"]["RADAR_CORNER"]
    # The devkit's code for the map needs its old NumPy.
    nusc.render_sample_data(token, ax=axes, underlay_map=False, verbose=False)
    assert len(axes.collections[0].get_offsets()) > 5 and len(axes.lines) > 4 * 12


def test_view_of_delft_puts_points_and_boxes_where_the_scenario_has_them(made):
    vod, root = devkit("vod"), made.folder / "kitti"
    names = {"Car": "car", "truck": "truck", "Pedestrian": "walker", "Cyclist": "rider"}
    rows, inside, errors = list(csv.DictReader((root / "frames.csv").read_text().split())), [], []
    assert len(rows) == len(made.frames)
    for row in rows:
        frame = made.frames[int(row["sequence"]), row["radar"], int(row["index"])]
        loader = vod.FrameDataLoader(vod.KittiLocations(str(root)), row["id"])
        frames, labels = vod.FrameTransformMatrix(loader), vod.FrameLabels(loader.raw_labels)
        world = frames.t_map_camera @ frames.t_camera_radar
        cloud = vod.transform_pcl(loader.radar_data, world)[:, :2]
        boxes = vod.get_transformed_3d_label_corners(labels, world, frames.t_camera_lidar)
        for box in boxes:
            name, corners = names[box["label_class"]], box["corners_3d_transformed"]
            position, yaw, velocity = truth(name, frame.stamp / 1e9 + MIDDLE)
            along = corners[0, :2] - corners[3, :2]
            assert along / np.hypot(*along) == pytest.approx([np.cos(yaw), np.sin(yaw)], abs=1e-3)
            own = own_points(frame, name)
            outline = Polygon(corners[[3, 2, 1, 0, 3], :2], closed=True)
            inside += list(outline.contains_points(cloud[own], radius=1))
            if name in ("car", "truck"):
                assert corners[:4, :3].mean(axis=0) == pytest.approx([*position, 0], abs=2e-3)
                rays = cloud[own] - world[:2, 3]
                rays /= np.linalg.norm(rays, axis=1, keepdims=True)
                rates = rays @ np.column_stack([velocity - truth("ego", 0)[2], velocity])
                errors += list(abs(loader.radar_data[own, 4:6] - rates))
    assert len(inside) > 400 and np.mean(inside) > 0.9
    assert (np.median(errors, axis=0) < 0.15).all()

    pixels = vod.get_2d_label_corners(labels, frames)
    written = {line.split()[0]: np.array(line.split()[4:8], float) for line in loader.raw_labels}
    for box in pixels:
        bounds = [*np.min(box["corners"], axis=0), *np.max(box["corners"], axis=0)]
        assert written[box["label_class"]] == pytest.approx(bounds, abs=0.2)
    assert loader.image.shape == (4096, 1936)


def test_view_of_delfts_five_scans_are_the_last_five_clouds_in_the_newest_frame(made):
    vod, root = devkit("vod"), made.folder / "kitti"
    piled = np.fromfile(root / "radar_5_scans/training/velodyne/00006.bin", "<f4").reshape(-1, 7)
    loaders = [vod.FrameDataLoader(vod.KittiLocations(str(root)), f"{n:05d}") for n in range(7)]
    poses = [(f := vod.FrameTransformMatrix(x)).t_odom_camera @ f.t_camera_radar for x in loaders]
    assert set(piled[:, 6]) == {0, -1, -2, -3, -4}
    oldest = vod.transform_pcl(loaders[2].radar_data, np.linalg.inv(poses[6]) @ poses[2])
    assert piled[piled[:, 6] == -4, :3] == pytest.approx(oldest[:, :3], abs=1e-4)
    splits = [(root / f"radar_5_scans/ImageSets/{s}.txt").read_text() for s in ("val", "train")]
    assert [text.split()[0] for text in splits] == ["00000", f"{2 * FRAMES:05d}"]


def test_view_of_delft_scores_the_labels_as_perfect(made):
    labels = str(made.folder / "kitti/lidar/training/label_2")
    scores = devkit("vod.evaluation").Evaluation(labels).evaluate(labels)["entire_area"]
    assert len(scores) == 9 and scores == pytest.approx(dict.fromkeys(scores, 100))


@pytest.mark.parametrize("kind", ["range_doppler", "range_azimuth"])
def test_coco_boxes_hold_their_objects_detections_and_score_as_perfect(made, kind):
    root = made.folder / "coco"
    coco = devkit("pycocotools.coco").COCO(root / f"annotations/{kind}_train.json")
    (black, white), inside = coco.dataset["info"]["db_range"], []
    assert len(coco.imgs) == 2 * FRAMES
    for image in coco.imgs.values():
        frame = made.frames[int(image["sequence"]), image["radar"], image["frame_index"]]
        grey = np.asarray(Image.open(root / kind / "train" / image["file_name"]))
        power = frame.products[kind].power_db.clip(black, white)
        assert abs(black + grey / 255 * (white - black) - power).max() < 0.2501
        axis, field = ("range_rate", "velocity") if "doppler" in kind else ("azimuth", "azimuth")
        for box in coco.imgToAnns[image["id"]]:
            name = IDS[box["object_id"]]
            assert coco.cats[box["category_id"]]["name"] == OBJECTS[name][0]
            points, (left, top, width, height) = frame.points[own_points(frame, name)], box["bbox"]
            x = np.interp(points[field], image[axis], [0.5, image["width"] - 0.5]) - left
            y = np.interp(points["range"], image["range"], [0.5, image["height"] - 0.5]) - top
            inside += list(((x > 0) & (x < width) & (y > 0) & (y < height))[:1])  # The strongest.
    assert len(inside) > 80 and np.mean(inside) > 0.95
    found = coco.loadRes([box | {"score": 1} for box in coco.anns.values()])
    evaluation = devkit("pycocotools.cocoeval").COCOeval(coco, found, "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)
