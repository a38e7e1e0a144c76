"""A quick answer waits for no library that it does not need."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from sensor.profiles import PROFILE
from typer.main import get_command

import radar_sim_ros
from radar_sim_ros.cli.main import app

TRACING_AND_DRAWING = {"drjit", "llvmlite", "matplotlib", "mitsuba", "sionna", "trimesh"}
SCRIPT = """
import json, sys
from radar_sim_ros.cli.main import main
statuses = []
for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as ending:
        statuses.append(ending.code)
print(json.dumps([statuses, list(sys.modules)]))
"""
HELP = {f"{name} --help": 0 for name in ("", *get_command(app).commands)}
MISTYPED = {
    "rn bad.yaml": 2,
    "run bad.yaml -o out --frmes 2": 2,
    "run absent.yaml -o out": 1,
    "dataset absent.yaml -o out": 1,
    "replay absent --scene bad.yaml -o out": 1,
    "replay . --scene absent.yaml -o out": 1,
    "process absent.npy --sensor awr1843": 1,
    "compare my.cfg absent": 1,
    "plot absent": 1,
    "preview absent.yaml": 1,
    "export absent -o a.bin": 1,
}
INFO = {"info cascade": 0, "info my.cfg": 0, "info my.yaml --json": 0, "info awr1834": 1}


@pytest.mark.parametrize(
    ("lines", "unneeded"),
    [
        pytest.param({"--help": 0, "--version": 0}, {"numpy", "pydantic", "rich"}, id="the top"),
        pytest.param(HELP | MISTYPED, {"numpy", "rich", "ruamel"}, id="help and slips"),
        pytest.param(INFO, {"rich", "rosbags", "scipy"}, id="info"),
        pytest.param({"run bad.yaml -o out": 1, "dataset bad.yaml -o out": 1}, set(), id="keys"),
    ],
)
def test_a_quick_command_loads_no_heavy_library(tmp_path, monkeypatch, lines, unneeded):
    (tmp_path / "my.cfg").write_text(PROFILE)
    (tmp_path / "my.yaml").write_text("preset: awr2944")
    (tmp_path / "bad.yaml").write_text("objcts: []")
    monkeypatch.setenv("PYTHONPATH", str(Path(radar_sim_ros.__file__).parents[1]), prepend=":")
    done = subprocess.run([sys.executable, "-c", SCRIPT, *lines], cwd=tmp_path, capture_output=True)
    statuses, loaded = json.loads(done.stdout.splitlines()[-1])
    assert statuses == list(lines.values())
    assert not (unneeded | TRACING_AND_DRAWING).intersection(loaded)
