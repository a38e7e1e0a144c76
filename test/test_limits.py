import importlib
import re
from pathlib import Path

import pytest
from scene import sdf_files as sdf
from scene.test_collada import dae
from scene.test_gltf import File

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.loading import load_models

ROOT = Path(__file__).parents[1]
RADAR = {"name": "front", "sensor": "awr1843"}
BOX = {"name": "it", "asset": "box"}


def constant(name):
    """`NAME`, or `package.module.NAME` where several modules have one."""
    module, _, name = name.rpartition(".")
    (path,) = [
        path.relative_to(ROOT)
        for path in ROOT.glob(f"radar_sim_ros/**/{module.replace('.', '/') or '*'}.py")
        if f"\n{name} = " in path.read_text(encoding="utf-8")
    ]
    return getattr(importlib.import_module(".".join(path.with_suffix("").parts)), name)


def test_the_table_of_limits_has_the_figures_of_the_source():
    table = (ROOT / "docs/reference/limits.md").read_text().partition("## Sizes")[2]
    rows = re.findall(r"^\|.*\| (.*) \| (.*) \|$", table, re.M)[1:]
    assert len(rows) >= 30
    for limit, name in rows:
        figure, _, unit = limit.partition(" ")
        stated = float(figure.replace(",", "")) * (2**20 if unit == "MiB" else 1)
        assert constant(name.strip("`")) == stated, name


def load(objects=(BOX,), radars=(RADAR,)):
    scenario = load_scenario({"objects": objects, "radars": radars})
    return load_models(scenario.objects, {}, "scenario")


def load_mesh(path):
    return load([{"name": "it", "mesh": path}])


def padded(path, size, start=b""):
    """A file that takes no room on the disk."""
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)
    return path


def sensor(**keys):
    return [RADAR | {"sensor": {"preset": "awr1843", **keys}}]


@pytest.mark.parametrize(
    ("name", "mebibytes", "use"),
    [
        ("a.yaml", 16, load_scenario),
        ("a.cfg", 1, lambda path: load(radars=[RADAR | {"sensor": path}])),
        ("a.csv", 200, lambda path: load([BOX | {"waypoints": path}])),
        ("a.csv", 200, lambda path: load(radars=sensor(antennas={"pattern": str(path)}))),
        ("a.sdf", 64, load_mesh),
        *(
            (f"a.{suffix}", 2048, load_mesh)
            for suffix in ("obj", "stl", "ply", "glb", "dae", "xml")
        ),
    ],
)
def test_a_file_that_is_too_large_is_not_read(tmp_path, name, mebibytes, use):
    with pytest.raises(UserError, match=f"{name}: is .* over the limit of {mebibytes:,} MiB"):
        use(padded(tmp_path / name, mebibytes * 2**20 + 1))


def test_a_header_that_states_too_many_triangles_is_enough(tmp_path):
    count, file = 20_000_001, File(tmp_path / "a.gltf")
    file.json["accessors"].append({"componentType": 5126, "type": "VEC3", "count": count})
    file.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 1}}}
    for path in (
        padded(tmp_path / "a.stl", 84 + 50 * count, bytes(80) + count.to_bytes(4, "little")),
        padded(tmp_path / "a.ply", 99, b"ply\nelement face %d\nend_header\n" % count),
        file.saved(),
    ):
        with pytest.raises(UserError, match="has 20,000,001 triangles"):
            load_mesh(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 60 + "]" * 60, "deeper than the limit of 50"),
        ("a:\n" + "- " * 2000, "deeper than the limit of 50"),
        ("a: &a [*a]", "deeper than the limit of 50"),
        (
            "a0: &a0 {x: 1}\n"
            + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 10}]}}\n" for n in range(9)),
            "aliases written out, is over the limit of 5,000,000",
        ),
    ],
    ids=["deep", "deeper than Python's stack", "endless", "aliases of aliases"],
)
def test_yaml_cannot_expand_beyond_the_limit(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UserError, match=f"a.yaml: .*{message}"):
        load_scenario(tmp_path / "a.yaml")


def chain(parents):
    return [BOX, *(BOX | {"name": n + 1, "parent": n or "it"} for n in range(parents))]


BALLS = [{"name": n, "asset": "sphere", "size": [2, 2, 2]} for n in range(1221)]
SLOW = sensor(waveform={"chirps": 16_385, "frame_rate": 0.1})[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"objects": chain(101)}, "'101': its chain of parents is over the limit of 100"),
        ({"objects": BALLS}, "'1220' takes the scene over the limit of 100,000,000 triangles"),
        ({"objects": [BOX | {"size": [1e5] * 3, "scale": 1e4}]}, r"reaches 5e\+08 m"),
        ({"radars": sensor(antennas={"rx": [[0, 0, 0]] * 1025})}, "rx: has more than the 1,024"),
        ({"radars": [SLOW | {"solver": {"traces": "chirp"}}]}, "traces comes to 16,385"),
        ({"objects": [BOX | {"mash": 1}] * 1000}, "unknown key 'mash'.*\nand 980 more$"),
    ],
)
def test_a_scenario_cannot_ask_for_too_much(keys, message):
    with pytest.raises(UserError, match=message):
        load(**keys)


def test_the_longest_chain_of_parents_loads():
    assert len(load(chain(100))) == 101


def test_the_parts_of_a_road_count_as_objects(monkeypatch):
    monkeypatch.setattr("radar_sim_ros.scenario.scenario.MAX_OBJECTS", 10)
    with pytest.raises(UserError, match=r"objects: .* over the limit of 10$"):
        load([{"name": "it", "road": {"length": 300, "poles": "both"}}])


def test_short_rows_under_a_long_header_count_in_full(tmp_path):
    (tmp_path / "a.csv").write_text("time,x,y" + ",n" * 8000 + "\n" + "0,1,2\n" * 8000)
    with pytest.raises(UserError, match="over the limit of 50,000,000 cells"):
        load([BOX | {"waypoints": tmp_path / "a.csv"}])


def test_nodes_nest_only_so_deep(tmp_path):
    file = File(tmp_path / "a.gltf")
    file.json["nodes"] = [*({"children": [n + 1]} for n in range(256)), {"mesh": 0}]
    for path in file.saved(), dae(tmp_path / "a.dae", instance="<node>" * 256 + "</node>" * 256):
        with pytest.raises(UserError, match="deeper than the limit of 256"):
            load_mesh(path)


def test_instances_of_instances_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr("radar_sim_ros.scene.importers.checks.MAX_NODES", 1000)
    twice = [f"<instance_node url='#n{n}'/>" * 2 for n in range(40)]
    nodes = "".join(f"<node id='n{n}'>{inner}</node>" for n, inner in enumerate(["", *twice]))
    path = dae(
        tmp_path / "a.dae", instance=twice[-1], more=f"<library_nodes>{nodes}</library_nodes>"
    )
    with pytest.raises(UserError, match="over the limit of 1,000 nodes"):
        load_mesh(path)


def test_the_links_of_every_include_are_counted(tmp_path):
    sdf.write(tmp_path / "a.sdf", sdf.model("m", sdf.link(inner="<visual/>" * 999)))
    includes = (sdf.include("a.sdf", f"<name>m{n}</name>") for n in range(200))
    with pytest.raises(UserError, match="limit of 200,000 links and visuals"):
        load_mesh(sdf.write(tmp_path / "w.sdf", sdf.world(*includes)))
