import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.waypoints import read_waypoints

ROWS = [[0, 0, 0, 0, 0], [2, 10, 0.5, 0, 10], [3.5, 15, 4, 0.25, 80], [6, 15.5, 20, 0.5, 90]]


def scenario(waypoints, **keys):
    car = {"name": "car", "asset": "car", "waypoints": waypoints, **keys}
    radars = [{"name": "front", "sensor": "awr1843"}]
    return load_scenario({"duration": 1, "objects": [car], "radars": radars})


def follow(waypoints, times, **keys):
    """The states at `times`, as one record array, with the yaw."""
    car = scenario(waypoints, **keys).objects[0]
    states = [car.scripted_state(float(time)) for time in times]
    names = "position", "rotation", "velocity", "angular_velocity", "travel"
    found = {name: np.array([getattr(state, name) for state in states]) for name in names}
    found["yaw"] = np.unwrap(np.arctan2(found["rotation"][:, 1, 0], found["rotation"][:, 0, 0]))
    types = [(name, float, values.shape[1:]) for name, values in found.items()]
    return np.rec.fromarrays(found.values(), dtype=types)


@pytest.mark.parametrize("seed", range(6))
def test_a_random_course_meets_its_waypoints_and_its_rates_are_its_own(seed):
    rng = np.random.default_rng(seed)
    steps = rng.uniform(1, 9, 7) * np.exp(1j * np.cumsum(rng.uniform(-1.5, 1.5, 7)))
    steps[3] = 0
    places, times = np.cumsum(steps), np.append(0, np.cumsum(rng.uniform(0.5, 2, 6)))
    yaw = [rng.uniform(-80, 80, 7)] if seed % 2 else []
    rows = np.column_stack([times, places.real, places.imag, rng.random(7), *yaw])
    assert follow(rows.tolist(), times).position == pytest.approx(rows[:, 1:4])

    fine = rng.uniform(0, times[-1], 200)
    early, path, late = (follow(rows.tolist(), fine + step) for step in (-1e-6, 0, 1e-6))
    own = np.einsum("ni,nij->nj", path.velocity, path.rotation)
    spin = path.angular_velocity[:, 2]
    for name, rate in (("position", path.velocity), ("yaw", spin)):
        assert (late[name] - early[name]) / 2e-6 == pytest.approx(rate, abs=1e-5)
    # The odometer is a quadrature, and these corners are sharp.
    assert (late.travel - early.travel) / 2e-6 == pytest.approx(own, rel=0.005, abs=1e-3)
    sides = [follow(rows.tolist(), times[1:-1] + step) for step in (-1e-9, 1e-9)]
    for name in ("rotation", "velocity", "travel"):
        assert sides[0][name] == pytest.approx(sides[1][name], abs=1e-6)
    if not yaw:
        assert own[:, 1] == pytest.approx(0, abs=1e-9)
        assert own[:, 0].min() > -1e-9


@pytest.mark.parametrize("origin", [0, 691_000 + 5_334_000j])
def test_a_circle_is_driven_as_one_at_map_coordinates_too(origin):
    times = np.arange(25) / 2
    places = origin + 20 * np.exp(0.5j * times)
    fine = np.linspace(0, 12, 200)
    path = follow(np.column_stack([times, places.real, places.imag]).tolist(), fine)
    assert abs(path.position @ [1, 1j, 0] - origin) == pytest.approx(20, abs=1e-4)
    assert path.yaw == pytest.approx(np.pi / 2 + 0.5 * fine, abs=1e-3)
    assert path.angular_velocity[:, 2] == pytest.approx(0.5, rel=0.01)
    assert path.travel[:, 0] == pytest.approx(10 * fine, abs=0.01)


def test_a_stop_is_neither_overshot_nor_left_and_the_heading_holds():
    rows = [[0, 0, 0], [1, 0, 20], [6, 0, 21], [9, 0, 21], [10, 0, 40]]
    times = np.linspace(-1, 11, 241)
    path = follow(rows, times)
    assert np.diff(path.position[:, 1]).min() > -1e-12
    assert path.yaw == pytest.approx(np.pi / 2)
    for standing, y in ((times < 0, 0), ((times >= 6) & (times <= 9), 21), (times > 10, 40)):
        assert path.position[standing, 1] == pytest.approx(y)
        assert path.velocity[standing] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    "rows",
    [
        [[0, 0, 0], [10, 100, 0], [11, 105, 5], [20, 105, 100]],
        [[0, 0, 0], [10, 30, 0], [12, 37, 7], [20, 37, 37]],
        [[0, 0, 0], [10, 100, 0], [12, 120, 3.5], [20, 200, 3.5]],
    ],
)
def test_a_straight_does_not_bulge_before_a_bend(rows):
    assert follow(rows, np.linspace(0, 10, 50)).position[:, 1] == pytest.approx(0, abs=0.01)


def test_without_a_yaw_a_body_turns_round_to_go_back():
    path = follow([[0, 0, 0], [5, 7, 0], [10, 0, 0]], np.linspace(0, 10, 1001))
    assert np.abs(np.diff(path.yaw)).max() < 0.3
    assert abs(path.yaw[-1] - path.yaw[0]) == pytest.approx(np.pi)
    assert path.position[:, 0].max() == pytest.approx(7)
    length = np.linalg.norm(np.diff(path.position, axis=0), axis=1).sum()
    assert path.travel[-1, 0] == pytest.approx(length, abs=0.01)


def test_with_a_yaw_it_stops_and_reverses_and_the_wheels_run_back():
    path = follow([[0, 0, 0, 0, 0], [4, 8, 0, 0, 0], [8, 2, 0, 0, 0]], [2, 4, 6, 8])
    assert np.sign(path.velocity[:, 0].round(9)).tolist() == [1, 0, -1, -1]
    assert path.travel == pytest.approx(path.position)
    assert not path.yaw.any()


def test_a_robot_turns_on_the_spot_the_short_way_between_straight_legs():
    rows = [[0, 0, 0, 0, 180], [2, -2, 0, 0, 180], [3, -2, 0, 0, -90], [5, -2, -2, 0, -90]]
    path = follow(rows, [1, 2.5, 4])
    assert (path.position[0, 1], path.position[2, 0]) == pytest.approx((0, -2))
    assert np.degrees(path.yaw) % 360 == pytest.approx([180, 225, 270])


def test_jitter_in_a_log_does_not_spin_a_standing_car():
    times = np.arange(1000) / 100
    x = np.minimum(times, 3) + np.maximum(times - 7, 0)
    noise = np.random.default_rng(0).normal(0, 0.005, (2, 1000)) * ((times > 3) & (times < 7))
    path = follow(np.column_stack([times, x + noise[0], noise[1]]).tolist(), times)
    assert np.abs(path.yaw).max() < 0.3
    assert path.position[:, 0] == pytest.approx(x, abs=0.02)
    assert path.velocity[10:290, 0] == pytest.approx(1)


@pytest.mark.parametrize("yaw", [[], [30]])
def test_a_body_may_only_rise(yaw):
    path = follow([[0, 1, 2, 0, *yaw], [2, 1, 2, 4, *yaw]], [1])
    assert (*path.position[0], *path.velocity[0]) == pytest.approx((1, 2, 2, 0, 0, 2))


def test_position_and_rpy_are_offsets_and_delay_shifts_the_times():
    rows = [{"time": 0, "position": [0, 0]}, {"time": 10, "position": [0, 10, 0]}]
    path = follow(rows, [0, 2], position=[2, 0, 0.5], rpy_deg=[0, 0, 45], delay=-3)
    assert path.position == pytest.approx(np.array([[0, 5, 0.5], [0, 7, 0.5]]))
    assert np.degrees(path.yaw) == pytest.approx(135)
    assert path.travel[0] == pytest.approx(0)


def test_a_scenario_with_waypoints_can_be_sent_to_another_process():
    copy = pickle.loads(pickle.dumps(scenario(ROWS)))
    assert copy.scripted_poses(2 * 10**9)["car"].position == pytest.approx([10, 0.5, 0])


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", lambda t, x, y, z, yaw: f"{t},{x},{y},{z},{yaw}"),
        ("t,x,y,z,yaw,yaw_rate", lambda t, x, y, z, yaw: f"{t},{x},{y},{z},{np.radians(yaw)},0"),
        (
            "Run 2\nID;Yaw (°);Time [ms];Y (m);X_mm;pose.position.z;vx",
            lambda t, x, y, z, yaw: f"car;{yaw};{t * 1e3};{y};{x * 1e3};{z};1".replace(".", ","),
        ),
    ],
)
@pytest.mark.parametrize("rows", [ROWS, ROWS[::-1], [ROWS[0], *ROWS]])
def test_a_file_gives_what_the_list_does(tmp_path, header, line, rows):
    text = "\n".join([header, *(line(*row) for row in rows)])
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    read, listed = (follow(source, range(7)) for source in (str(tmp_path / "a.csv"), ROWS))
    assert read.position == pytest.approx(listed.position)
    assert read.yaw == pytest.approx(listed.yaw)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,lat,lon\n0,1,2\n1,1,2", "no column gives x; the header has t, lat, lon"),
        ("t,time,x,y\n0,0,1,2\n1,1,1,2", "more than one column gives time"),
        ("t,x,y,yaw\n0,0,0,90\n1,1,1,90", "'yaw' reaches 90.*yaw_deg"),
        ("t,x,y,yaw (gon)\n0,0,0,1\n1,1,1,1", r"'yaw \(gon\)' must be in rad"),
        ("t,x,y\n0,0,0\n1,1,1\n1,2,2", "line 4: times must rise"),
        ("t,x,y\n0,0,0\n1,,1", "line 3: column 'x' needs a number"),
        ("t,x,y\n1.7e18,0,0\n1.8e18,1,1", r"line 2: .*too large for seconds.*'time \(ns\)'"),
        ("t,x,y\n1.7e12,0,0\n1.8e12,1,1", r"line 2: .*too large for seconds.*'time \(ms\)'"),
        ("t,x,y\n0,0,0\n1,1,0\n1,1.1,0\n2,2,0", "line 4: .*1.0 comes again, 0.1 m from"),
        ("t,x,y\n0,0,0\n0.1,1,0\n0.1,1,2\n0.2,2,0", "line 4: .*0.1 comes again, 2 m from"),
        ("t,x,y,yaw_deg\n0,0,0,0\n1,1,0,0\n1,1,0,90", "line 4: .*0 m and 90 degrees from"),
        ("t,x,y\n0,0,0\n,1,1\n2,2,2", "line 3: column 'time' needs a number"),
        ("t,x,y,n\n0,,,1\n1,,,1", "no row gives a position"),
        (
            "__time,/a/stamp/ticks,/a/position/x\n0,1,2\n1,2,3",
            "cannot read a stamp from /a/stamp/t",
        ),
        ("__time,/a/position/x,/b/position/x\n0,1,2\n1,2,3", "holds several positions"),
        ("1 0 0 0 0 1 0 0 0 0 1 0\n1 0 0 0 0 1 0 0 0 0 1 1", "holds KITTI poses.*times.txt"),
        ("0 1 2 3 0 0 0 5\n1 1 2 3 0 0 0 5", "has 8 columns and no header"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match=rf"objects\[0\].waypoints: .*a.csv: {message}"):
        scenario(str(tmp_path / "a.csv"))


@pytest.mark.parametrize(
    ("waypoints", "keys", "message"),
    [
        ("none.csv", {}, "none.csv: No such file"),
        (5, {}, "should be a list or a CSV file's name"),
        ([], {}, "waypoints: .*at least 1"),
        ([[0, 1, 2]], {}, "is the only waypoint"),
        ([[0, 1, 2], [1, 2]], {}, r"waypoints\[1\]: should be \[time, x, y\]"),
        ([[0, 1, 2], {"tim": 1}], {}, "did you mean 'time'"),
        ([[0, 1, 2], [1, 2, 3, 0, 9]], {}, "yaw_deg at every waypoint, or at none"),
        ([[0, 0, 0], [0.001, 5, 0]], {}, r"waypoint \[1\]: 5 m in 0.001 s"),
        ([[1.7e9, 0, 0], [1.8e9, 5, 0]], {}, "add `delay: -1700000000.0`"),
        (ROWS, {"velocity": [1, 0, 0]}, "both waypoints and velocity"),
        (None, {"delay": 1}, "no waypoints"),
    ],
)
def test_a_mistake_in_the_scenario_is_named(waypoints, keys, message):
    with pytest.raises(UserError, match=message):
        scenario(waypoints, **keys)


@pytest.mark.parametrize(
    "text",
    [
        "# ground truth\n# timestamp tx ty tz qx qy qz qw\n1 2 3 4 0 0 0 1\n2 5 3 4 0 0 0 1\n",
        "%time,field.position.x,field.position.y,field.position.z,field.orientation.x\n"
        "1000000000,2,3,4,0\n2000000000,5,3,4,0\n",
        "%time,field.header.stamp,field.header.frame_id,field.pose.pose.position.x,"
        "field.pose.pose.position.y,field.pose.pose.position.z,field.twist.twist.linear.x\n"
        "1700000000000000000,1000000000,odom,2,3,4,3\n1700000003000000000,2000000000,odom,5,3,4,3\n",
        "1 2 3 4 0.6132 0.5962 -0.3311 -0.3986\n2 5 3 4 0 0 0 1\n",
        "# timestamp(ms) tx ty tz qx qy qz qw\n1000 2 3 4 0 0 0 1\n2000 5 3 4 0 0 0 1\n",
        "# timestamp tx ty tz qx qy qz qw\n1\t2\t3\t4\t0\t0\t0\t1\n2\t5\t3\t4\t0\t0\t0\t1\n",
        "%time,field.header.stamp,field.point.x,field.point.y,field.point.z\n"
        "1000000000,0,2,3,4\n2000000000,0,5,3,4\n",
        "%time,field.transform.translation.x,field.transform.translation.y,"
        "field.transform.translation.z,field.transform.rotation.x\n1e9,2,3,4,0\n2e9,5,3,4,0\n",
        "#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m]\n1e9,2,3,4\n2e9,5,3,4\n",
        "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], "
        "v_RS_R_x [m s^-1]\n1000000000,2,3,4,1,0,3\n2000000000,5,3,4,1,0,3\n",
        "#time(ns),px,py,pz,qw,qx,qy,qz,vx\n1e9,2,3,4,1,0,0,0,3\n2e9,5,3,4,1,0,0,0,3\n",
        "1,2,3,4,1,0,0,0,3,0,0,\n2,5,3,4,1,0,0,0,3,0,0,\n",
        "# id timestamp tx ty tz qx qy qz qw\n7 1 2 3 4 0 0 0 1\n8 2 5 3 4 0 0 0 1\n",
        "0 nan nan nan nan nan nan nan\n1 2 3 4 0 0 0 1\n2 5 3 4 0 0 0 1\n",
        ",x,y,z,qw,qx,qy,qz\n1,2,3,4,1,0,0,0\n2,5,3,4,1,0,0,0\n",
        "#sec,nsec,x,y,z\n1,0,2,3,4\n1,500000000,3.5,3,4\n2,0,5,3,4\n",
        "time_msec,x (millimeters),y_cm,z,px\n1000,2000,300,4,9\n2000,5000,300,4,9\n",
        "1,0,map,2,3,4,0,0,0,1\n1,500000000,map,3.5,3,4,0,0,0,1\n2,0,map,5,3,4,0,0,0,1\n",
        "1,0,odom,base,2,3,4,0,0,0,1" + ",0" * 78 + "\n2,0,odom,base,5,3,4,0,0,0,1" + ",0" * 78,
        "__time,/imu/header/stamp,/imu/linear_acceleration/x,/odom/header/stamp,"
        "/odom/pose/pose/position/x,/odom/pose/pose/position/y,/odom/pose/pose/position/z,"
        "/odom/twist/twist/linear/x\n90,,,,,,,\n91,0.9,1,,,,,\n92,,,1,2,3,4,3\n93,,,2,5,3,4,3\n",
        "__time,/p/header/stamp/nanosec,/p/header/stamp/sec,/p/pose/position/x,/p/pose/position/y,"
        "/p/pose/position/z\n91,0,1,2,3,4\n92,500000000,1,3.5,3,4\n93,0,2,5,3,4\n",
        "__time,/p/Header Stamp (ms),/p/position/x,/p/position/y,/p/position/z\n"
        "91,1000,2,3,4\n93,2000,5,3,4\n",
        "__time,/p/header.stamp.secs,/p/header.stamp.nsecs,/p/position/x,/p/position/y,"
        "/p/position/z\n91,1,0,2,3,4\n93,2,0,5,3,4\n",
        "Time,header.stamp.secs,header.stamp.nsecs,pose.position.x,pose.position.y,"
        "pose.position.z\n91,1,0,2,3,4\n93,2,0,5,3,4\n",
        "time,/p/header/stamp,/p/position/x,/p/position/y,/p/position/z\n91,1,2,3,4\n93,2,5,3,4\n",
        "__time,/tf/a/b/header/stamp,/tf/a/b/translation/x,/tf/a/b/translation/y,"
        "/tf/a/b/translation/z\n91,1,2,3,4\n93,2,5,3,4\n",
        "Format Version,1.23,Capture Frame Rate,1,Export Frame Rate,1,Capture Start Frame,0,"
        "Total Frames in Take,3,Total Exported Frames,3,Length Units,Centimeters\n\n"
        ",Type,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Marker,Marker,Marker\n"
        ",ID,1,1,1,1,2,2,2\n,,Rotation,Position,Position,Position,Position,Position,Position\n"
        "Frame,Time (Seconds),X,X,Y,Z,X,Y,Z\n0,0,,,,,,,\n1,1,0,200,400,-300\n2,2,0,500,400,-300\n",
        "Objects\n100\n,,Global Angle cart:cart,,,,,\nFrame,Sub Frame,RX,RY,RZ,TX,TY,TZ\n"
        ",,rad,rad,rad,mm,mm,mm\n1,0,,,,,,\n101,0,0,0,1,2000,3000,4000\n102,0,,,,,,\n"
        "201,0,0,0,1,5000,3000,4000\n",
        "NO_OF_FRAMES\t3\nFREQUENCY\t1\nBODY_NAMES\tcart\n\nFrame\tTime\tcart X\tY\tZ\tYaw\n"
        "1\t0\t0\t0\t0\t0\n2\t1\t2000\t3000\t4000\t90\n3\t2\t5000\t3000\t4000\t90\n",
    ],
)
def test_the_logs_of_other_tools_are_read_by_their_own_headers(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    course = read_waypoints(tmp_path / "a.txt")
    assert course.span == pytest.approx((1, 2))
    assert course.at(1.5).position == pytest.approx([3.5, 3, 4])


@pytest.mark.parametrize("camera", [True, False])
@pytest.mark.parametrize("times", ["poses/times.txt", "sequences/04/times.txt"])
def test_kitti_poses_take_their_times_from_their_file_and_have_z_up(tmp_path, camera, times):
    # A left turn, uphill.
    yaw, places = [0, 0.3, 0.6], np.array([[0, 0, 0], [5, 1, 0.1], [9, 3, 0.2]])
    axes = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]]) if camera else np.eye(3)
    turns = axes @ Rotation.from_rotvec(np.outer(yaw, [0, 0, 1])).as_matrix() @ axes.T
    for folder in ("poses", "sequences/04"):
        (tmp_path / folder).mkdir(parents=True)
    np.savetxt(tmp_path / "poses/04.txt", np.dstack([turns, places @ axes.T]).reshape(3, 12))
    np.savetxt(tmp_path / times, [0, 0.5, 1.1])
    path = follow(str(tmp_path / "poses/04.txt"), [0, 0.5, 1.1])
    assert path.position == pytest.approx(places)
    np.savetxt(tmp_path / times, [0, 0.5])
    with pytest.raises(UserError, match=r"has 3 poses, and .* 2 times"):
        read_waypoints(tmp_path / "poses/04.txt")


def test_plotjugglers_yaw_is_that_of_the_same_pose(tmp_path):
    header = "__time,/imu/orientation/yaw,/p/orientation/yaw,/p/position/x,/p/position/y"
    (tmp_path / "a.csv").write_text(f"{header}\n0,,1,0,0\n0.5,2,,,\n1,,1,4,0\n")
    path = follow(str(tmp_path / "a.csv"), [0.5])
    assert (path.yaw[0], *path.position[0]) == pytest.approx((1, 2, 0, 0))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("speed", "apart"), [(0, 0.003), (1, 1e-4), (30, 0.15)])
def test_rows_of_one_stamp_that_nearly_agree_count_once(order, speed, apart):
    rows = [[t, speed * t, 0, 0, 180] for t in (0, 0.01, 0.02)]
    again = [[t, x + apart, y, z, -179.9] for t, x, y, z, _ in rows]
    both = [row for pair in list(zip(rows, again, strict=True))[::order] for row in pair]
    path = follow(both, [0.005, 0.01, 0.02])
    assert path.position[:, 0] == pytest.approx(speed * np.array([0.005, 0.01, 0.02]))
    assert path.velocity[:, 0] == pytest.approx(speed)
