"""A training machine has NumPy and this package, and nothing else."""

import os
import subprocess
import sys

from dataset.templates import ROOT, write

SCRIPT = """
import pickle, sys

class OnlyNumPy:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in {"numpy", "radar_sim_ros", *sys.stdlib_module_names}:
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, OnlyNumPy())
from radar_sim_ros import Dataset, Frame, Recording, UserError

data = pickle.loads(pickle.dumps(Dataset("npz")))
radar = data.recording(data.locate(-1)[0]).radar()
assert len(data) == 4 and data.manifest.options.sequences == 2
for frame in data:
    assert isinstance(frame, Frame) and frame.adc.shape == (64, 16, 8)
    assert "velocity" in frame.points.dtype.names
    assert frame.range_doppler.power_db.shape == (len(radar.axes.range), 16)
    assert radar.classes[frame.labels["class_id"][0]] == "scenery"
    assert frame.pose.rotation.trace() == 3 and frame.names[0] == "ground"
some = Dataset("npz", "test", radar="front", products=["labels"], transform=lambda f: f.adc)
assert list(some) == [None, None]
assert len(Recording("npz/sequences/000000")) == 2
for more in ("radar.sensor", "radar.processing", "Dataset('mcap')", "Dataset('npz', 'tran')"):
    try:
        eval(more)
    except UserError as error:
        print(error)
"""


def test_a_data_set_is_read_with_numpy_alone_and_the_rest_names_its_package(radar_sim, tmp_path):
    write(tmp_path, dataset={"sequences": 2, "frames": 2, "test_share": 0.5})
    for kind in ("npz", "mcap"):
        assert radar_sim(f"dataset scene.yaml -o {kind} --format {kind} --workers 1").status == 0
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
    )
    assert done.stderr == ""
    sensor, processing, bag, split = done.stdout.splitlines()
    assert "`sensor` needs the package pydantic" in sensor
    assert "`processing` needs the package pydantic" in processing
    assert "reading a bag needs the package rosbags" in bag
    assert "did you mean 'train'" in split
