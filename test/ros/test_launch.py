"""`scripts/launch`, and the commands and arguments that the manual shows."""

import json
import os
import re
import shutil
import subprocess

from recording.bags import read_bag
from ros.installation import ROOT
from ros.live import ADC, POLE, indices

PAGES = {
    "sim": "reference/ros.md",
    "carla": "how-to/carla.md",
    "carla_client": "how-to/carla.md",
    "gazebo": "how-to/gazebo.md",
}
PASSED_ON = {"carla": {"town"}}


def test_the_manual_shows_just_the_arguments_that_the_launch_files_have(ros):
    texts = {name: (ROOT / "docs" / page).read_text() for name, page in PAGES.items()}
    declared, tabled = {}, {}
    for name, text in texts.items():
        command = ["ros2", "launch", "radar_sim_ros", f"{name}.launch.py", "--show-args"]
        declared[name] = set(re.findall(r"'(\w+)':\n", subprocess.check_output(command, text=True)))
        table = re.findall(r"^\| Argument .*?\n\n", text, re.M | re.S)[name == "carla"]
        cells = re.findall(r"^\| (`.*?) \|", table, re.M)
        tabled[name] = set(re.findall(r"\w+", " ".join(cells)))
    common = set.intersection(*declared.values())
    assert all(tabled[name] | common == declared[name] for name in PAGES)
    assert common <= tabled["sim"]
    pattern = r"^(?:ros2 launch radar_sim_ros|scripts/launch)(?: (\w+)\.launch\.py)?(.*)"
    for name, words in re.findall(pattern, "\n".join(texts.values()), re.M):
        given = set(re.findall(r"(\w+):=", words))
        assert given <= declared[name or "sim"] | PASSED_ON.get(name, set())


def test_the_script_builds_and_launches_with_a_bag_and_rviz(ros, tmp_path, monkeypatch):
    """The package is built and Python set up already, and RViz closes once the bag has."""
    from ament_index_python import get_package_prefix
    from ros.standins import install

    rviz = '#!/bin/sh\necho "$@" > viewed\nuntil [ -f my_bag/metadata.yaml ]; do sleep 0.1; done\n'
    colcon = '#!/bin/sh\necho "$@" > built\n'
    install(tmp_path, "rviz2", {"lib/rviz2/rviz2": rviz, "bin/colcon": colcon, "scripts/setup": ""})
    script = shutil.copy(ROOT / "scripts" / "launch", tmp_path / "scripts")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("RADAR_SIM_BUILD", f"{get_package_prefix('radar_sim_ros')}/../..")
    (tmp_path / "my.yaml").write_text(json.dumps(POLE | {"duration": 0.2}))
    (tmp_path / "my.rviz").touch()
    ros.start(script, "scenario:=my.yaml", "record:=my_bag", "rviz:=true", "rviz_config:=my.rviz")
    assert ros.finish() == 0
    assert f"build --paths {tmp_path} " in (tmp_path / "built").read_text()
    assert (tmp_path / "viewed").read_text().startswith(f"-d {tmp_path / 'my.rviz'}")
    assert indices(read_bag(tmp_path / "my_bag")[ADC]) == [0, 1]

    ros.start(script, "gazebo.launch.py", "--show-args")
    assert ros.finish() == 0
    assert "bridge_config" in ros.output
