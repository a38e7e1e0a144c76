import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from radar_sim_ros import SceneWarning, UserError
from radar_sim_ros.clouds.cloud import CloudOptions
from radar_sim_ros.clouds.reading import read_clouds

FRAMES = [[(3, 4, 0, -1.5, 20), (6, -8, 0, 2, 30)], [], [(0, 2, 0, 0.25, 10)]]
"""x, y, z, range rate and level."""
FIELDS = ("x", "y", "z", "velocity", "level")
HEADER = "VERSION .7\nFIELDS x y z _ doppler snr\nSIZE 4 4 4 1 4 2\nTYPE F F F U F I\n"


def read(path, **options):
    return read_clouds(path, CloudOptions(**options)).frames


def check(frames, expected=FRAMES):
    assert [len(frame.points) for frame in frames] == [len(rows) for rows in expected]
    points = np.concatenate([frame.points for frame in frames])
    rows = np.array([row for rows in expected for row in rows])
    np.testing.assert_allclose(np.array(points[list(FIELDS)].tolist()), rows, atol=1e-5)
    np.testing.assert_allclose(points["range"], np.hypot(*rows.T[:2]), atol=1e-5)
    np.testing.assert_allclose(points["azimuth"], np.arctan2(rows[:, 1], rows[:, 0]), atol=1e-5)


def lines(rows, between=","):
    return "".join(between.join(map(str, row)) + "\n" for row in rows)


def test_a_folder_of_tables_is_read_in_numeric_order_with_its_empty_frames(tmp_path):
    for number, rows in zip((9, 10, 100), FRAMES, strict=True):
        (tmp_path / f"scan{number}.csv").write_text("X,Y,Z,Doppler,SNR (dB)\n" + lines(rows))
    check(read(tmp_path))
    assert [frame.number for frame in read(tmp_path, frames=2)] == [9, 10]


def test_one_table_is_split_by_its_frame_column_and_takes_units_from_its_header(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(
        "Frame #;range [cm];azimuth_deg;range rate (km/h);rcs\n7;200;90;0,9;10\n"
        "5;500;53,130102;-5,4;20\n5;1000;-53,130102;7,2;30\n"
    )
    check(read(path), FRAMES[::2])


def test_unnamed_columns_take_their_units_and_signs_from_the_option(tmp_path):
    for number, rows in enumerate(FRAMES):
        stored = [(-1000 * y, 1000 * x, -10 * v, 10 ** (db / 10)) for x, y, _, v, db in rows]
        np.save(tmp_path / f"{number}.npy", np.array(stored))
    check(read(tmp_path, columns="x=2:mm, y=-1:mm, velocity=-3:0.1, level=4:power"))
    with pytest.raises(UserError, match="it has 4 unnamed; name them as in --columns"):
        read(tmp_path)


def test_axes_with_y_forward_give_a_warning_whose_cure_works(tmp_path):
    (tmp_path / "3.csv").write_text("frame_id,x,y\nradar,-1,5\nradar,0.5,4\n")
    with pytest.warns(SceneWarning, match="x=y,y=-x"):
        read(tmp_path)
    (frame,) = read(tmp_path, columns="x=y,y=-x")
    assert (frame.number, frame.points[["x", "y"]].tolist()) == (3, [(5, 1), (4, -0.5)])


def pcd(rows, encoding):
    head = f"# .PCD\n{HEADER}COUNT 1 1 1 2 1 1\nPOINTS {len(rows)}\nDATA {encoding}\n".encode()
    padded = [(*row[:3], 0, 0, *row[3:]) for row in rows]
    if encoding == "ascii":
        return head + lines(padded, " ").encode()
    return head + b"".join(struct.pack("<3f2Bfh", *row) for row in padded)


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_pcd_files_are_read_without_their_invalid_points(tmp_path, encoding):
    for number, rows in enumerate(FRAMES):
        (tmp_path / f"{number}.pcd").write_bytes(pcd([*rows, (np.nan, 0, 0, 0, 0)], encoding))
    check(read(tmp_path))
    (tmp_path / "0.pcd").write_bytes(pcd(FRAMES[0], encoding)[:-4])
    with pytest.raises(UserError, match=r"0\.pcd: is truncated"):
        read(tmp_path)


def test_a_compressed_pcd_file_holds_its_fields_in_turn(tmp_path):
    # Four bytes as they are, then twelve copied from four back.
    packed = b"".join(b"\x03" + struct.pack("<f", value) + b"\xe0\x03\x03" for value in (3, 4))
    head = b"FIELDS x y\nSIZE 4 4\nTYPE F F\nPOINTS 4\nDATA binary_compressed\n"
    (tmp_path / "a.pcd").write_bytes(head + struct.pack("<II", len(packed), 32) + packed)
    assert read(tmp_path)[0].points[["x", "y", "range"]].tolist() == [(3, 4, 5)] * 4


@pytest.mark.parametrize("storage", list(StoragePlugin))
def test_a_bag_gives_the_same_clouds_from_either_message_type(tmp_path, storage):
    store = get_typestore(Stores.ROS2_JAZZY)
    names = ["range", "azimuth", "elevation", "doppler_velocity", "amplitude"]
    for name, text in (
        ("RadarReturn", "".join(f"float32 {name}\n" for name in names)),
        ("RadarScan", "std_msgs/Header header\nradar_msgs/RadarReturn[] returns"),
    ):
        store.register(get_types_from_msg(text, f"radar_msgs/msg/{name}"))

    def make(kind, *values):
        return store.types[kind.replace("/", "/msg/")](*values)

    header = make("std_msgs/Header", make("builtin_interfaces/Time", 0, 0), "radar")
    layout = zip(("x", "y", "z", "velocity", "intensity"), (0, 4, 8, 16, 24), "77784", strict=True)
    fields = [make("sensor_msgs/PointField", n, at, int(kind), 1) for n, at, kind in layout]
    with Writer(tmp_path / "bag", version=9, storage_plugin=storage) as bag:
        topics = {"/cloud": "sensor_msgs/msg/PointCloud2", "/scan": "radar_msgs/msg/RadarScan"}
        outputs = [bag.add_connection(*pair, typestore=store) for pair in topics.items()]
        for time, rows in enumerate(FRAMES, start=1):
            # Big-endian, one point a row, and padding after each row.
            data = np.frombuffer(b"".join(struct.pack(">3f4xdH6x", *row) for row in rows), np.uint8)
            cloud = header, len(rows), 1, fields if rows else [], True, 26, 32, data, True
            polar = [(np.hypot(x, y), np.arctan2(y, x), 0, *rest) for x, y, _, *rest in rows]
            scan = header, [make("radar_msgs/RadarReturn", *row) for row in polar]
            for output, values in zip(outputs, (cloud, scan), strict=True):
                message = store.types[output.msgtype](*values)
                bag.write(output, time, store.serialize_cdr(message, output.msgtype))
    if storage is StoragePlugin.SQLITE3:  # Before ROS 2 Iron, a bag did not define its types.
        with closing(sqlite3.connect(tmp_path / "bag/bag.db3")) as database, database:
            database.execute("UPDATE schema SET schema_version = 3")
            database.execute("DROP TABLE message_definitions")
    for topic in ("/cloud", "scan"):
        check(read(tmp_path / "bag", topic=topic))
    with pytest.raises(UserError, match="/cloud, /scan; choose one with --topic"):
        read(tmp_path / "bag")


def test_boxes_go_to_the_frames_that_they_name(tmp_path):
    for number, rows in zip((4, 5, 6), FRAMES, strict=True):
        (tmp_path / f"{number:04}.csv").write_text("x,y,z,velocity,level\n" + lines(rows))
    boxes = tmp_path / "boxes.csv"
    boxes.write_text(
        "frame,label,x,y,length,width,yaw_deg\n6,Person,0,2,1,1,0\n4,Car,3,4,4,2,90\n4,Cart,1,1,1,1,0"
    )
    frames = read(tmp_path, boxes=boxes)
    assert [list(frame.boxes["class"]) for frame in frames] == [["car", "cart"], [], ["pedestrian"]]
    assert frames[0].boxes[0].tolist()[1:] == pytest.approx((3, 4, 4, 2, np.pi / 2))
    boxes.write_text("frame,class,x,y,length,width,heading\n0,car,3,4,4,2,0")
    with pytest.raises(UserError, match="none of the clouds' 4 to 6"):
        read(tmp_path, boxes=boxes)


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("range,azimuth\n5,40", None, "reaches 40 radians.*azimuth=azimuth:deg"),
        ("x,y,snr,power\n1,2,3,4", None, "'snr' and 'power' could each be the level"),
        ("x,y\n1,2\n3,oops", None, "line 3: column 'y' needs a number"),
        ("x (yards),y\n1,2", None, "unknown unit 'yards'"),
        ("x,y\n1,2", "level=snr", "has no column 'snr'; it has x, y"),
        ("x,y\n1,2", "speed=v", "unknown quantity 'speed'"),
        ("x,y\n1,2", "x", "QUANTITY=COLUMN"),
        ("x,y,p\n1,2,-3", "level=p:power", "not always positive"),
        ("x,y,power\n1,2,5000", None, "too large to be in dB"),
        ("x,y\n", None, "holds no points"),
        ("Read me\nfirst", None, "holds no rows of numbers"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, text, columns, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read(tmp_path, columns=columns)
