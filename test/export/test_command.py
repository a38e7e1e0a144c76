"""Exports of frames whose contents are known, and what the command may replace."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from dataset.templates import contents
from export.devkits import devkit
from recording.made import SENSOR, frame_of, scenario_of, write

from radar_sim_ros.frame import LABEL, POINT
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.scenario.tuning import tuned
from radar_sim_ros.scene.model import CLASSES

FORMATS = ("nuscenes", "kitti", "coco")
OUTPUTS = {"outputs": ["points", "labels", "range_doppler"]}
ONE = scenario_of(OUTPUTS)
CAR = {
    "class_id": CLASSES.index("car"),
    "center": (20, 0, 0),
    "size": (4.5, 1.8, 1.45),
    "visible": True,
    "range_extent": (1, 2),
    "range_rate_extent": (-1, 1),
}


def frame_with(*objects, scenario=ONE, index=0, radar=None):
    labels = np.zeros(len(objects), LABEL)
    for number, values in enumerate(objects):
        for key, value in (CAR | {"id": number} | values).items():
            labels[key][number] = value
    return replace(frame_of(scenario, index, radar), labels=labels, names={0: "ego"})


def table(name):
    return json.loads(Path(f"out/v1.0-trainval/{name}.json").read_text())


@pytest.fixture
def export(radar_sim):
    def run(name, frames, scenario=ONE, kind="npz"):
        write(Path("in"), scenario, frames, kind)
        return radar_sim(f"export in --format {name} -o out")

    return run


@pytest.mark.parametrize("name", FORMATS)
def test_a_bag_and_npz_frames_give_the_same_clouds_and_images(radar_sim, name):
    found = []
    for kind in ("npz", "mcap"):
        write(Path(kind), ONE, [frame_with({}, index=index) for index in range(3)], kind)
        assert "3 frames" in radar_sim(f"export {kind} --format {name} -o {kind}_out").out
        found.append(contents(f"{kind}_out"))
    assert found[0] == found[1]


def test_a_box_that_wraps_in_doppler_is_split_at_the_edges(export):
    sensor = ONE.radar().sensor
    extent = np.array([12.5, 18.5]) * sensor.velocity_resolution
    export("coco", [frame_with({"range_rate_extent": extent})])
    boxes = json.loads(Path("out/annotations/range_doppler_train.json").read_text())["annotations"]
    assert [(box["bbox"][::2], box["wrapped"]) for box in boxes] == [
        ([0, 3], True),
        ([29, 3], True),
    ]


def test_kitti_keeps_far_and_wide_objects_and_never_writes_an_empty_file(export):
    far, wide, behind = ({"center": xyz} for xyz in [(145, 0, 0), (5, 20, 0), (-20, 0, 0)])
    export("kitti", [frame_with(far, wide, behind), frame_with({"visible": False}, index=1)])
    first, second = (Path(f"out/radar/training/label_2/0000{n}.txt").read_text() for n in (0, 1))
    boxes = np.array([line.split()[4:8] for line in first.splitlines()], float)
    assert len(boxes) == 2 and (boxes[:, 3] - boxes[:, 1] > 40).all()
    assert second.startswith("DontCare")


def test_a_recording_without_the_newer_fields_gets_them_from_its_points(export):
    scenario = scenario_of(OUTPUTS | {"parent": "ego", "rpy_deg": [0, 0, 90]})
    points = np.zeros(3, POINT)
    points["x"], points["velocity"], points["origin"] = 20, -4, [1, 1, 2]
    points["compensated_velocity"] = np.nan
    old = {"visible": False, "point_count": -1, "occlusion": np.nan, "occlusion_level": -1}
    export("nuscenes", [replace(frame_with(old, scenario=scenario), points=points)], scenario)
    (box,) = table("sample_annotation")
    assert (box["num_radar_pts"], box["visibility_token"]) == (2, "")
    (path,) = Path("out/samples/RADAR_FRONT").iterdir()
    cloud = devkit("nuscenes.utils.data_classes").RadarPointCloud.from_file(str(path)).points
    assert cloud[[6, 8], 0] == pytest.approx([-4, 0], abs=1e-3)


def test_a_tuned_radar_stays_one_radar_and_keeps_every_frames_boxes(radar_sim):
    changed = tuned(ONE, {"front.waveform.chirps": 64, "front.position": [1.0, 0.0, 0.0]})
    with BagWriter(Path("in"), ONE) as writer:
        for index, scenario in enumerate([ONE, ONE, changed, changed]):
            writer.describe(scenario)
            writer.write(frame_with({}, scenario=scenario, index=index))
    assert radar_sim("export in --format nuscenes -o out").status == 0
    assert [row["channel"] for row in table("sensor")] == ["LIDAR_TOP", "RADAR_FRONT"]
    assert [row["translation"][0] for row in table("sample_annotation")] == [20, 20, 21, 21]
    assert radar_sim("export in --format coco -o coco").status == 0
    images = json.loads(Path("coco/annotations/range_doppler_train.json").read_text())["images"]
    assert [image["width"] for image in images] == [32, 32, 64, 64]


def test_a_parked_bicycle_is_a_bicycle_without_a_rider(export, radar_sim):
    export("nuscenes", [frame_with({"class_id": CLASSES.index("parked_bicycle")})])
    names = {row["token"]: row["name"] for row in table("category") + table("attribute")}
    assert names[table("instance")[0]["category_token"]] == "vehicle.bicycle"
    assert names[table("sample_annotation")[0]["attribute_tokens"][0]] == "cycle.without_rider"
    radar_sim("export in --format kitti -o kitti")
    assert Path("kitti/radar/training/label_2/00000.txt").read_text().startswith("bicycle ")


def test_the_devkit_reads_an_empty_cloud(export):
    export("nuscenes", [frame_with({})])
    (path,) = Path("out/samples/RADAR_FRONT").iterdir()
    cloud = devkit("nuscenes.utils.data_classes").RadarPointCloud.from_file(str(path))
    assert cloud.points.shape == (18, 0)


@pytest.mark.parametrize(
    ("rate", "offset", "count", "keys"), [(30, 0.04, 9, [0, 2, 5]), (10, 0.05, 3, [0, 1, 2])]
)
def test_another_radars_nearest_frame_is_the_key_frame_and_the_rest_are_sweeps(
    export, rate, offset, count, keys
):
    def sensor(rate):
        return {"sensor": SENSOR | {"waveform": SENSOR["waveform"] | {"frame_rate": rate}}}

    side = {"name": "side", "time_offset": offset} | sensor(rate)
    scenario = scenario_of(OUTPUTS | sensor(10), OUTPUTS | side)
    frames = [
        frame_with({}, scenario=scenario, index=index, radar=name)
        for name, total in (("front", 3), ("side", count))
        for index in range(total)
    ]
    export("nuscenes", frames, scenario)
    rows = [row for row in table("sample_data") if "SIDE" in row["filename"]]
    assert len(table("sample")) == 3 and len(rows) == count
    assert [n for n, row in enumerate(rows) if row["is_key_frame"]] == keys


def test_a_clock_that_restarts_begins_a_scene(export):
    export("nuscenes", [frame_with({}, index=index) for index in (0, 1, 2, 0, 1)], kind="mcap")
    assert [scene["nbr_samples"] for scene in table("scene")] == [3, 2]


def test_a_radar_without_the_outputs_is_reported_and_alone_is_an_error(export, radar_sim):
    scenario = scenario_of(OUTPUTS, {"name": "raw", "outputs": ["adc"]})
    done = export("kitti", [frame_with({}), frame_of(scenario, 0, "raw")], scenario)
    assert "Left out 1 frame of 'raw'" in done.out and "Wrote 1 frame" in done.out
    failed = radar_sim("export in --format kitti --radar raw -o other")
    assert "has no frame with both labels and points" in failed.err and not Path("other").exists()


def test_a_radar_on_its_side_is_refused_since_its_labels_lack_the_yaw(export):
    scenario = scenario_of(OUTPUTS | {"rpy_deg": [90, 0, 0]})
    assert "is horizontal" in export("kitti", [frame_with({}, scenario=scenario)], scenario).err


def test_only_an_earlier_export_is_replaced_and_only_by_a_whole_one(export, radar_sim):
    export("kitti", [frame_with({}, index=index) for index in range(2)])
    Path("out/notes.txt").write_text("mine")
    before, again = contents("out"), "export in --format coco -o out"
    assert "--overwrite" in radar_sim(again).err

    Path("out/radar/kitti_infos_train.pkl").touch()
    assert "radar/kitti_infos_train.pkl" in radar_sim(f"{again} --overwrite").err
    Path("out/radar/kitti_infos_train.pkl").unlink()

    whole = Path("in/front/000001.npz").read_bytes()
    Path("in/front/000001.npz").write_bytes(whole[:-100])
    assert "damaged" in radar_sim(f"{again} --overwrite").err
    assert contents("out") == before

    Path("in/front/000001.npz").write_bytes(whole)
    assert radar_sim(f"{again} --overwrite").status == 0
    names = {path.name for path in Path("out").iterdir()}
    assert names == {".radar-sim-export", "annotations", "notes.txt", "range_doppler"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o out", "give --format"),
        ("-o out --format kitti --lanes 2", "--lanes is only for --format dca1000"),
        ("-o out --format coco --db-range -60 -190", "the second at least 1 dB higher"),
        ("-o out --format coco --radar frnt", "did you mean 'front'"),
        ("-o in/front/info.json --format coco", "is a file"),
    ],
)
def test_a_wrong_option_is_named(radar_sim, options, message):
    write(Path("in"), ONE, [frame_with({})])
    assert message in radar_sim(f"export in {options}").err and not Path("out").exists()
