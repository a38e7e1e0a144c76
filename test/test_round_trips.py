"""Random contents, written in each format and saved in a random way, read back the same."""

import struct

import numpy as np
import pytest
from ruamel.yaml import YAML
from scene import sdf_files as sdf
from scene.mesh_files import read_model
from scene.test_collada import dae
from scene.test_gltf import CORNERS, File
from scene.test_polygons import words
from scipy.spatial.transform import Rotation

from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.waypoints import read_waypoints
from radar_sim_ros.sensor import load_sensor

RADAR = {"name": "front", "sensor": "awr1843"}


@pytest.fixture(params=range(8))
def rng(request):
    return np.random.default_rng(request.param)


def saved(path, lines, rng):
    """With any line end, and perhaps a byte-order mark, empty lines and no last line end."""
    end = str(rng.choice(["\n", "\r\n", "\r"]))
    text = "".join(line + end * rng.choice([1, 1, 2]) for line in lines)
    path.write_bytes((text if rng.random() < 0.5 else text.rstrip()).encode(encoding(rng)))
    return path


def encoding(rng):
    return str(rng.choice(["utf-8", "utf-8-sig"]))


def cased(text, rng):
    return rng.choice([text, text.upper(), text.lower()])


def table(path, columns, rng):
    """The columns in any order among others, with any separator, decimal mark and title."""
    columns = columns | {"other": rng.normal(size=len(next(iter(columns.values()))))}
    names, mark = rng.permutation(list(columns)), str(rng.choice(list(",;\t| ")))
    point = "." if mark == "," else str(rng.choice([".", ","]))
    rows = np.column_stack([columns[name] for name in names])
    cells = [[f"{value:.17e}".replace(".", point) for value in row] for row in rows]
    title = [str(rng.choice(["", "Run 3", "# exported"]))]
    lines = [*title, cased(mark.join(names), rng), *map(mark.join, cells)]
    return saved(path, lines, rng)


def test_a_trajectory_passes_through_the_waypoints_in_its_file(tmp_path, rng):
    times = np.cumsum(rng.uniform(0.5, 2, rng.integers(2, 30)))
    places, yaw = rng.uniform(-50, 50, (len(times), 3)), rng.uniform(-3, 3, len(times))
    columns = {"time_ms": 1e3 * times, "x": places[:, 0], "y[cm]": 100 * places[:, 1]}
    columns |= {"pos_z": places[:, 2], "yaw_deg": np.degrees(yaw)}
    order = rng.choice([1, -1])
    path = table(tmp_path / "a.csv", {key: v[::order] for key, v in columns.items()}, rng)
    states = list(map(read_waypoints(path).at, times))
    np.testing.assert_allclose([state.position for state in states], places, atol=1e-9)
    np.testing.assert_allclose([state.rotation[1, 0] for state in states], np.sin(yaw), atol=1e-9)


def test_a_pattern_has_the_gain_and_phase_of_each_row_in_its_file(tmp_path, rng):
    axes = (np.append(-rng.uniform(1, top, 3), rng.uniform(1, top, 2)) for top in (179, 89))
    azimuth, elevation = rng.permutation(np.reshape(np.meshgrid(*axes), (2, -1)).round(2), axis=1)
    gain, phase = rng.uniform(-30, 20, 25), rng.uniform(-170, 170, 25)
    written = (azimuth % 360).round(2) if rng.random() < 0.5 else azimuth
    columns = {"azimuth_deg": written, "elevation_deg": elevation, "gain(dBi)": gain}
    table(tmp_path / "a.csv", columns | {"phase_deg": phase}, rng)
    sensor = load_sensor({"preset": "awr1843", "antennas": {"pattern": "a.csv"}}, tmp_path)
    pattern, angles = sensor.antennas.pattern, np.radians([azimuth, elevation])
    np.testing.assert_allclose(10 * np.log10(pattern.gain(*angles)), gain, atol=1e-6)
    np.testing.assert_allclose(np.degrees(pattern.phase(*angles)), phase, atol=1e-6)


def test_a_profile_gives_the_waveform_and_the_turns_that_it_was_written_for(tmp_path, rng):
    idle, start, slope = rng.uniform([5, 2, 5], [100, 8, 40]).round(2)
    samples, rate, loops = rng.integers([32, 4000, 1], [256, 9000, 64])
    ramp, turns = np.ceil(start + 1e3 * samples / rate), rng.permutation(3)[: rng.integers(1, 4)]
    commands = [
        "channelCfg 15 7 0",
        "adcCfg 2 1",
        f"profileCfg 0 77 {idle} {start} {ramp} 0 0 {slope} 1 {samples} {rate} 0 0 30",
        *(f"chirpCfg {n} {n} 0 0 0 0 0 {1 << tx}" for n, tx in enumerate(turns)),
        f"frameCfg 0 {len(turns) - 1} {loops} 0 50 1 0",
        "Done",
    ]
    typed = [
        rng.choice(["", "  ", "mmwDemo:/>"])
        + cased(command, rng).replace(" ", rng.choice([" ", "\t", "  "]))
        + rng.choice(["", " % 1 2", "// 3"])
        for command in rng.permutation(commands)
    ]
    lines = ["% Platform:xWR18xx", "adcCfg 2 3", "flushCfg", *typed]
    sensor = load_sensor(saved(tmp_path / "a.cfg", lines, rng))
    found = sensor.waveform
    assert (found.samples, found.chirps, found.sample_rate) == (samples, loops, 1e3 * rate)
    assert (found.start_frequency, found.slope, found.chirp_interval) == pytest.approx(
        (77e9 + slope * start * 1e6, slope * 1e12, (idle + ramp) / 1e6), rel=1e-12
    )
    assert [y for _, y, _ in sensor.antennas.tx] == pytest.approx(2 * 1.94e-3 * turns)


def obj(path, faces, rng):
    lines, count = [], 0
    for face in faces:
        count += len(face)
        corners = np.arange(-len(face), 0) + rng.choice([0, count + 1])
        extra = rng.choice(["", "/1", "//1", "/1/1"])
        lines += [f"v {words(corner)}{rng.choice(['', ' 1 0 0', ' # c'])}" for corner in face]
        lines.append(rng.choice(["f ", "  f\t"]) + words(f"{n}{extra}" for n in corners))
    return saved(path.with_suffix(".obj"), lines, rng)


def ply(form, order):
    def write(path, faces, rng):
        points, ends = np.concatenate(faces), np.cumsum([len(face) for face in faces])
        header = [
            f"ply\nformat {form} 1.0\ncomment element face 9\nelement vertex {len(points)}",
            "property uchar red\nproperty double x\nproperty float64 y\nproperty double z",
            f"element face {len(faces)}\nproperty list uchar float texcoord",
            "property list uint8 ushort vertex_index\nproperty short flags",
            "element edge 1\nproperty int vertex1\nend_header\n",
        ]
        rows = [("B3d", 10, *point) for point in points]
        for n, end in zip(map(len, faces), ends, strict=True):
            rows.append((f"B2fB{n}Hh", 2, 0.5, 0.5, n, *range(end - n, end), -1))
        body = b"".join(
            struct.pack(order + kinds, *row) if order else f"{words(row)}\n".encode()
            for kinds, *row in [*rows, ("i", 0)]
        )
        text = "\n".join(header).replace("\n", rng.choice(["\n", "\r\n"]))
        path.with_suffix(".ply").write_bytes(text.encode() + body)
        return path.with_suffix(".ply")

    return write


@pytest.mark.parametrize(
    "write",
    [obj, ply("ascii", ""), ply("binary_little_endian", "<"), ply("binary_big_endian", ">")],
)
def test_star_shaped_faces_keep_their_area_and_their_side(tmp_path, rng, write):
    sides = rng.integers(3, 9, 12) if rng.random() < 0.7 else [rng.integers(3, 9)] * 12
    faces = []
    for count in sides:
        ring = rng.uniform(0.2, 1, count) * np.exp(2j * np.pi * np.arange(count) / count)
        flat = np.column_stack([ring.real, ring.imag, np.zeros(count)])
        faces.append(Rotation.from_rotvec(rng.normal(size=3)).apply(flat) + rng.normal(size=3))
    expected = np.array([np.cross(face, np.roll(face, -1, 0)).sum(axis=0) for face in faces])
    (link,) = read_model(write(tmp_path / "a", faces, rng)).links
    apex, one, other = link.vertices[link.triangles.T]
    areas = np.cross(one - apex, other - apex)
    np.testing.assert_allclose(areas.sum(axis=0), expected.sum(axis=0), atol=1e-9)
    assert np.linalg.norm(areas, axis=1).sum() == pytest.approx(
        np.linalg.norm(expected, axis=1).sum()
    )


def nested_gltf(folder, poses, rng):
    file, nodes = File(folder / "a.gltf"), []
    for place, turn in poses:
        matrix = np.block([[turn.as_matrix(), place[:, None]], [np.eye(4)[3]]])
        apart = {"translation": place.tolist(), "rotation": turn.as_quat().tolist()}
        node = apart if rng.random() < 0.5 else {"matrix": matrix.T.ravel().tolist()}
        nodes.append(node | {"children": [len(nodes) + 1]})
    file.json["nodes"] = [*nodes, {"mesh": 0}]
    return [{"mesh": file.saved().name, "rpy_deg": [-90, 0, 0]}]


def nested_collada(folder, poses, rng):
    """In centimetres, below a node that is 1 m along x."""
    inner = '<instance_geometry url="#g"/>'
    for place, turn in poses[::-1]:
        rotate = words([*turn.as_rotvec(), np.degrees(turn.magnitude())])
        moves = f"<translate>{words(100 * place)}</translate><rotate>{rotate}</rotate>"
        inner = f"<node>{moves}{inner}</node>"
    path = dae(folder / "a.dae", instance=inner)
    path.write_text(
        path.read_text().replace("100 200 300 0 0 0 100 0 0", words(100 * CORNERS.flat[:]))
    )
    return [{"mesh": path.name, "position": [-1, 0, 0]}]


def nested_sdf(folder, poses, rng):
    """Each model is written in place or included, with angles or a quaternion."""
    inner = sdf.link(shape="<mesh><uri>a.obj</uri></mesh>")
    for n, (place, turn) in enumerate(poses[::-1]):
        form, angles = [
            ("", turn.as_euler("xyz")),
            ("degrees='true'", turn.as_euler("xyz", degrees=True)),
            ("rotation_format='quat_xyzw'", turn.as_quat()),
        ][rng.integers(3)]
        pose = f"<pose {form}>{words([*place, *angles])}</pose>"
        sdf.write(folder / f"{n}.sdf", sdf.model("m", inner))
        inner = (
            sdf.include(f"{n}.sdf", pose) if rng.random() < 0.5 else sdf.model("m", pose + inner)
        )
    return [{"mesh": sdf.write(folder / "a.sdf", sdf.world(inner)).name}]


def chained_urdf(folder, poses, rng):
    parts = [sdf.urdf_link(f"l{len(poses)}", "<mesh filename='a.obj'/>")]
    for n, (place, turn) in enumerate(poses):
        origin = f"xyz='{words(place)}' rpy='{words(turn.as_euler('xyz'))}'"
        kind = rng.choice(["fixed", "continuous"])
        parts += [sdf.urdf_link(f"l{n}", ""), sdf.urdf_joint(f"l{n}", f"l{n + 1}", kind, origin)]
    return [{"mesh": sdf.write(folder / "a.urdf", sdf.robot(*rng.permutation(parts))).name}]


def chained_parents(folder, poses, rng):
    return [
        {"mesh": "a.obj", "position": place.tolist(), "parent": f"o{n - 1}" if n else None}
        | {"rpy_deg": turn.as_euler("xyz", degrees=True).tolist()}
        for n, (place, turn) in enumerate(poses)
    ]


@pytest.mark.parametrize(
    "write", [nested_gltf, nested_collada, nested_sdf, chained_urdf, chained_parents]
)
def test_a_triangle_is_where_its_chain_of_poses_puts_it(tmp_path, rng, write):
    steps = rng.normal(size=(rng.integers(1, 6), 2, 3))
    poses, expected = [(place, Rotation.from_rotvec(turn)) for place, turn in steps], CORNERS
    for place, turn in poses[::-1]:
        expected = turn.apply(expected) + place
    saved(tmp_path / "a.obj", [*(f"v {words(corner)}" for corner in CORNERS), "f 1 2 3"], rng)
    objects = [{"name": f"o{n}", **keys} for n, keys in enumerate(write(tmp_path, poses, rng))]
    path, yaml = tmp_path / "a.yaml", YAML(typ="safe", pure=True)
    yaml.default_flow_style = [True, False, None][rng.integers(3)]
    yaml.dump({"objects": objects, "radars": [RADAR]}, path)
    scenario = load_scenario(saved(path, path.read_text().splitlines(), rng))
    model = load_models(scenario.objects, {}, "")[-1]
    (found,) = model.posed(scenario.locate(scenario.objects[-1].name, {}), 0)
    np.testing.assert_allclose(found, expected, atol=1e-6)
