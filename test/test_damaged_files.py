"""Whatever is done to a file, it gives a usable scene or a `UserError` that names the scenario."""

import json
import random
import re
import struct

import numpy as np
import pytest
from scene import sdf_files as sdf
from scene.test_collada import channel, dae
from scene.test_gltf import File
from scene.test_polygons import WRITERS
from sensor.profiles import PROFILE, PROFILE_BPM, PROFILE_DDM

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.loading import load_models

pytestmark = pytest.mark.filterwarnings("ignore")

TOKEN = re.compile(rb"[\w.+-]+|\s+|.", re.DOTALL)
NUMBERS = b"0 0 -1 1 2 7 0.5 -0.5 1e-320 1e-9 1e7 1e308 -1e308 99999999999999999999 nan".split()
OTHERS = [b"", b"\n", b"\0", b"\xff", b"x" * 300, *b'null true [] {} ~x/y " # , ; .inf'.split()]

SENSOR = """\
waveform: {start_frequency: 77.0e9, slope: 21.0e12, sample_rate: 4.0e6, samples: 64, chirps: 12,
  chirp_interval: 60.0e-6, frame_rate: 10, mimo: ddm}
antennas: {tx: [[0, 0, 0], [0, 0.0078, 0]], rx: [[0, 0, 0]], polarization: 45,
  pattern: {gain_dbi: 10, beamwidth_deg: [60, 20]}}
frontend: {noise_figure_db: 12, highpass: [1.0e5], lowpass: 3.0e6, adc_bits: 12}
"""
SCENARIO = """\
duration: 2
materials: {plaster: &wall {permittivity: 2.7}, thin: {<<: *wall, thickness: 0.01}}
objects:
  - {name: st, road: {centre_line: [[0, 0], [9, 0], [15, 4]], poles: left, gaps: [[1, 2]]}}
  - {name: a, asset: box, size: [1, 2, 3], velocity: [1, 0, 0], angular_velocity: [0, 0, 1]}
  - {name: b, asset: pole, parent: a, rpy_deg: [0, 0, 9], scale: 2, parts: {pole: thin}, appear: 1}
  - {name: c, asset: cyclist, delay: 0.5, waypoints: [[0, 0, 0], [1, 2, 0], [3, 2, 5]]}
  - {name: d, mesh: a.dae, animation: {rate: 2, offset: 1}, class: car}
radars: [{name: r, sensor: sensor.yaml, parent: a, time_offset: 0.1, solver: {traces: 2}}]
"""
ACTOR = """<actor name='w'><skin><filename>a.dae</filename><scale>1</scale></skin>
<animation name='go'><filename>a.dae</filename><interpolate_x>true</interpolate_x></animation>
<script><delay_start>0.1</delay_start><trajectory type='go' tension='0.5'>
<waypoint><time>0</time><pose>0 0 1 0 0 0</pose></waypoint>
<waypoint><time>2</time><pose>3 0 1 0 0 1</pose></waypoint></trajectory></script></actor>"""
POINTS = "".join(f"<point>{point}</point>" for point in ("0 0", "1 0", "0 1"))
SHAPES = (
    "<cylinder><radius>0.1</radius><length>1</length></cylinder>",
    "<capsule><radius>0.01</radius><length>1</length></capsule>",
    "<ellipsoid><radii>0.01 0.02 0.01</radii></ellipsoid>",
    "<plane><size>1 2</size><normal>0 1 0</normal></plane>",
    f"<polyline>{POINTS}<height>2</height></polyline>",
    "<mesh><uri>a.dae</uri><scale>1 2 3</scale></mesh>",
)
WORLD = sdf.world(
    sdf.model("m", "".join(sdf.link(f"l{n}", shape=s) for n, s in enumerate(SHAPES))),
    sdf.model(
        "n",
        "<frame name='f' attached_to='a'><pose>1 0 0 0 0 1</pose></frame>"
        + sdf.link("a")
        + sdf.link("b", "<pose relative_to='f'>0 1 0 0 0 0</pose>")
        + sdf.joint("a", "b", "fixed"),
    ),
    sdf.include("bot.urdf", "<name>i</name><pose>2 0 0 0 0 0</pose>"),
)
ROBOT = sdf.robot(
    sdf.urdf_link("a"),
    sdf.urdf_link("b", "<cylinder radius='0.1' length='1'/>", "xyz='0 0 1'"),
    sdf.urdf_joint("a", "b", origin="rpy='0 1 0'"),
)
GRID = "azimuth_deg,elevation_deg,gain_dbi,phase_deg\n-9,-5,1,0\n9,-5,2,9\n-9,5,3,0\n9,5,4,9\n"
CUTS = "angle_deg,azimuth_gain_dbi,elevation_gain_dbi\n-30,1,\n-9,5,2\n0,9,9\n9,5,2\n30,1,\n"


def gltf(folder):
    """A morphing triangle on a node that travels, and a skinned one."""
    file = File(folder / "a.gltf")
    file.primitive["targets"] = [{"POSITION": file.add(np.eye(3))}]
    bound = {"JOINTS_0": file.add(np.zeros((3, 4)), "u1"), "WEIGHTS_0": file.add(np.eye(3, 4))}
    file.json["meshes"].append({"primitives": [{"attributes": {"POSITION": 0, **bound}}]})
    file.json["nodes"] += [{"mesh": 1, "skin": 0, "children": [2]}, {"scale": [1, 2, 1]}]
    file.json["skins"] = [{"joints": [2]}]
    file.clip("translation", [0, 2], [[0, 0, 0], [9, 0, 0]])
    file.clip("weights", [0, 1], [0, 1], "STEP")
    file.clip("rotation", [0, 1], [[0, 0, 0, 1], [0, 0.6, 0, 0.8]], node=2)
    return file.saved().read_text()


def samples(folder):
    ring = np.arange(6)
    return {
        "scenario.yaml": SCENARIO,
        "sensor.yaml": SENSOR,
        "tdm.cfg": PROFILE,
        "bpm.cfg": PROFILE_BPM,
        "ddm.cfg": PROFILE_DDM,
        "way.csv": "Run 3\ntime (ms),x,y,z,yaw_deg\n0,0,0,0,0\n500,2,0,0,10\n2000,4,3,1,80\n",
        "grid.csv": GRID,
        "cuts.csv": CUTS,
        "a.obj": "o a\nusemtl b\n" + WRITERS["a.obj"](ring) + "g c\nf -1/1 -2/1 -3/1\n",
        "text.ply": WRITERS["mixed.ply"](ring),
        "binary.ply": WRITERS["binary.ply"](ring).replace(b"face 1", b"face 2")
        + struct.pack("<B3i", 3, 0, 1, 2),
        "a.gltf": gltf(folder),
        "a.xoma": json.dumps({"metadata": {"vehicleClassData": {"vehicleCategory": "van"}}}),
        "a.dae": dae(folder / "a.dae", more=channel("turn.ANGLE", "0 90")).read_text(),
        "world.sdf": f"<sdf>{WORLD}</sdf>",
        "actor.sdf": f"<sdf>{ACTOR}</sdf>",
        "bot.urdf": ROBOT,
    }


def scenario_for(name):
    item, sensor = {"name": "it", "asset": "box"}, "sensor.yaml"
    if name.endswith(".cfg"):
        sensor = name
    elif name in ("grid.csv", "cuts.csv"):
        sensor = {"preset": "awr1843", "antennas": {"pattern": name}}
    elif name == "way.csv":
        item["waypoints"] = name
    elif name == "a.xoma":
        item = {"name": "it", "mesh": "a.gltf", "velocity": [1, 0, 0]}
    elif name != "sensor.yaml":
        item = {"name": "it", "mesh": name}
    return json.dumps({"objects": [item], "radars": [{"name": "r", "sensor": sensor}]})


def damaged(data, rng):
    """With a few of its words changed, mostly numbers, or a stretch dropped or said twice."""
    tokens = TOKEN.findall(data)
    numbers = [n for n, token in enumerate(tokens) if re.fullmatch(rb"[\d.-][\d.e+-]*", token)]
    for _ in range(rng.choice([1, 1, 2, 3])):
        at, kind = rng.randrange(len(tokens)), rng.random()
        if kind < 0.6 and numbers:
            tokens[rng.choice(numbers)] = rng.choice(NUMBERS)
        elif kind < 0.85:
            tokens[at] = rng.choice(rng.choice([OTHERS, NUMBERS, tokens]))
        else:
            stretch = tokens[at : at + rng.choice([3, 20, len(tokens)])]
            tokens[at : at + len(stretch)] = [b""] * len(stretch)
            tokens[at] = b"".join(stretch) * rng.choice([0, 2])
    return b"".join(tokens)


def use(path):
    """What a run asks of a scenario before it traces."""
    scenario = load_scenario(path)
    models = load_models(scenario.objects, scenario.materials, scenario.source)
    radar = scenario.radar()
    assert np.isfinite(
        [radar.sensor.max_velocity, *radar.sensor.antennas.pattern.coverage_deg]
    ).all()
    for time in (radar.pose_times(0)[-1], 3_300_000_000):
        poses = scenario.scripted_poses(time)
        for item, model in zip(scenario.objects, models, strict=True):
            state = scenario.locate(item.name, poses)
            assert np.isfinite([*state.velocity, *state.angular_velocity]).all()
            assert np.isfinite(np.concatenate(model.posed(state, time / 1e9))).all()


def prepared(folder, name):
    """The scenario that uses the sample `name`, and that sample's bytes."""
    for other, content in samples(folder).items():
        (folder / other).write_bytes(content if isinstance(content, bytes) else content.encode())
    if name != "scenario.yaml":
        (folder / "scenario.yaml").write_text(scenario_for(name))
    return folder / "scenario.yaml", (folder / name).read_bytes()


NAMES = (
    "scenario.yaml sensor.yaml tdm.cfg bpm.cfg ddm.cfg way.csv grid.csv cuts.csv a.obj text.ply "
    "binary.ply a.gltf a.xoma a.dae world.sdf actor.sdf bot.urdf"
)


@pytest.mark.parametrize("name", NAMES.split())
def test_a_damaged_file_loads_or_is_refused(tmp_path, name):
    scenario, sound = prepared(tmp_path, name)
    use(scenario)
    refused = 0
    for seed in range(25):
        (tmp_path / name).write_bytes(damaged(sound, random.Random(seed)))
        try:
            use(scenario)
        except UserError as error:
            assert str(error).startswith(str(scenario)), seed
            refused += 1
    assert refused
