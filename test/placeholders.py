"""Small stand-ins for the files that the docs' examples take a reader to have."""

import json
import struct

import numpy as np
import scipy.io
from recording.made import frame_of, write
from scene import map_files
from scene import sdf_files as sdf
from scene.test_gltf import File
from sensor.profiles import PROFILE, PROFILE_60_GHZ

from radar_sim_ros import load_scenario

ROBOT = {
    "world_frame": "odom",
    "objects": [{"name": "base_link", "asset": "box", "velocity": [1, 0, 0]}],
    "radars": [{"name": "front", "sensor": "awr1843", "parent": "base_link", "outputs": ["adc"]}],
}
TEXTS = {
    "my.cfg": PROFILE,
    "indoor.cfg": PROFILE_60_GHZ,
    "ride.csv": "time,x,y\n0,0,0\n5,20,0\n",
    "bot.urdf": """<robot name="bot"><link name="base_footprint">
        <visual><geometry><box size="1 1 1"/></geometry></visual></link></robot>""",
    "Town03.xodr": map_files.text_of(map_files.road()),
    "hatchback.obj": "v 0 0 0\nv 160 0 0\nv 0 70 60\nf 1 2 3\n",
}


def make_files(folder):
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    _gltf(folder / "street.glb", ["Road", "Ego"], "Drive", metres=20)
    _gltf(folder / "human.gltf", ["Body", "Leg"], "Run", metres=0.3)
    _gltf(folder / "gate.glb", ["Post", "Leaf"], "Open", metres=0.3)
    _gltf(folder / "truck.glb", ["Body", "glass", "Wheel_1"])
    still = "<static>true</static>" + sdf.link()
    models = [sdf.model(name, still) for name in ("Pine Tree", "hill_1", "shelf_1")]
    models += [sdf.model("forklift_1"), sdf.model("rover")]
    sdf.write(folder / "warehouse.sdf", sdf.world(*models))

    robot = load_scenario(ROBOT)
    frames = [frame_of(robot, index) for index in range(2)]
    write(folder / "my_bag", robot, frames, "mcap")
    cube = frames[0].adc.reshape(128, 255, 2, 4).swapaxes(2, 3)
    scipy.io.savemat(folder / "000012.mat", {"adcData": cube})


def make_names(page):
    """What a page's Python takes as given."""
    if page not in ("docs/reference/labels.md", "docs/reference/processing.md"):
        return {}
    scenario = load_scenario(ROBOT | {"radars": [{"name": "front", "sensor": "awr1843"}]})
    frame, sensor = frame_of(scenario, 0), scenario.radar().sensor
    return {"adc": frame.adc, "label": frame.labels[0], "m": frame.range_doppler, "sensor": sensor}


def _gltf(path, parts, clip=None, metres=0):
    """A triangle for each part, of which the clip moves the second."""
    file = File(path)
    file.json["nodes"] = [{"mesh": 0, "name": name} for name in parts]
    if clip:
        file.clip("translation", [0, 2], np.outer([0, metres], [1, 0, 0]), node=1, name=clip)
    if path.suffix == ".gltf":
        file.saved()
        return
    text = json.dumps({"buffers": [{"byteLength": len(file.data)}]} | file.json).encode()
    chunks = {b"JSON": text + b" " * (-len(text) % 4), b"BIN\0": file.data}
    body = b"".join(struct.pack("<I", len(data)) + kind + data for kind, data in chunks.items())
    path.write_bytes(b"glTF" + struct.pack("<II", 2, 12 + len(body)) + body)
