import os
import secrets
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from dataset.templates import COMMAND, RADAR, ROOT, contents, write
from ros.installation import ISOLATED

from radar_sim_ros.base.backend import ON_GPU


@pytest.mark.skipif(ON_GPU, reason="its cluster has no GPU")
def test_two_workers_and_a_killed_one_give_the_bytes_of_one_process(radar_sim, tmp_path):
    if not find_spec("ray"):
        pytest.skip("needs Ray: pip install '.[ray]'")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("cannot make a private network namespace for Ray")
    radars = [RADAR | {"position": [0, 0, 0]}]
    write(tmp_path, duration=1.0, dataset={"sequences": 5, "int16": True}, radars=radars)
    own = {"PYTHONPATH": str(ROOT), "RAY_USAGE_STATS_ENABLED": "0"}
    own |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    # Ray's sockets need a short path.
    with TemporaryDirectory(dir="/tmp") as scratch:
        script = [sys.executable, Path(__file__).with_name("on_cluster.py"), scratch]
        result = subprocess.run(
            [*ISOLATED, *script, *COMMAND, "scene.yaml", "-o", "far", "--ray", "127.0.0.1:6379"],
            env=os.environ | own,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
    assert result.returncode == 0, result.stdout
    assert "on 2 workers" in result.stdout
    assert result.stdout.count("is in the surface of the ground") == 1
    assert "killed one of" in result.stdout
    assert radar_sim("dataset scene.yaml -o here").status == 0
    assert contents("far") == contents("here")


def test_without_ray_the_command_that_installs_it_is_named(radar_sim, tmp_path, monkeypatch):
    write(tmp_path)
    monkeypatch.setitem(sys.modules, "ray", None)
    message = radar_sim("dataset scene.yaml -o o --ray auto").err
    assert message.endswith("checkout, run pip install '.[ray]'\n")
