"""Our launch files inside another's. A script stands in for each node, and notes how it was run."""

import json
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

NOTE = f"""#!{sys.executable}
import json, os, signal, sys, time
signal.signal(signal.SIGINT, signal.SIG_DFL)
words = sys.argv[1:]
files = [open(b).read() for a, b in zip(words, words[1:]) if a == "--params-file"]
with open(f"{{os.getpid()}}.run", "w") as note:
    json.dump([words, files, os.environ.get("GZ_LEAK")], note)
if "radar_player" in words[0]:
    time.sleep(200)
while words[0] == "other" and not os.path.exists("go"):
    time.sleep(0.05)
while "radar_node" in words[0] and not os.path.exists("end"):
    time.sleep(0.05)
sys.exit(os.path.exists("fail") and "radar_node" in words[0])
"""
SIM = "$(find-pkg-share radar_sim_ros)/launch/sim.launch.py"
GZ_SIM = """
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, SetEnvironmentVariable
from launch.substitutions import LaunchConfiguration as Value
def generate_launch_description():
    return LaunchDescription([
        DeclareLaunchArgument("gz_version", default_value="8"),
        SetEnvironmentVariable("GZ_LEAK", "1"),
        ExecuteProcess(cmd=["gz", Value("gz_version"), Value("on_exit_shutdown")]),
    ])
"""


def include(file=SIM, **arguments):
    passed = "".join(f'<arg name="{name}" value="{value}"/>' for name, value in arguments.items())
    return f'<include file="{file}">{passed}</include>'


def start(ros, parent, *words, kind="xml"):
    (note := ros.folder / "note").write_text(NOTE)
    note.chmod(0o755)
    text = f"<launch>{parent}</launch>" if kind == "xml" else parent
    (ros.folder / f"parent.launch.{kind}").write_text(text)
    ros.start("ros2", "launch", "--launch-prefix", note, f"parent.launch.{kind}", *words)


def runs(ros, count):
    """For each process by its program's name, its words, its parameters and $GZ_LEAK."""
    ros.while_running(lambda: sum(f.stat().st_size > 0 for f in ros.folder.glob("*.run")) >= count)
    found = {}
    for path in sorted(ros.folder.glob("*.run"), key=lambda path: int(path.stem)):
        words, files, leak = json.loads(path.read_text())
        blocks = [block for text in files for block in YAML().load(text).values()]
        parameters = {k: v for block in blocks for k, v in block["ros__parameters"].items()}
        found.setdefault(Path(words[0]).name, []).append((words[1:], parameters, leak))
    return found


def end(ros):
    (ros.folder / "end").touch()
    assert ros.finish() == 0
    assert "exception" not in ros.output


def test_a_parents_namespace_applies_once_however_it_is_given(ros):
    def push(namespace):
        return f'<push-ros-namespace namespace="{namespace}"/>'

    def let(namespace):
        return f'<let name="namespace" value="{namespace}"/>'

    groups = {
        "/a": push("a") + include(),
        "/b": let("b") + include(),
        "/c": let("c") + push("c") + include(),
        "/d": push("d") + include(namespace="d"),
        "/fleet/e": push("fleet") + include(namespace="e"),
        "/f/sensors": let("f") + push("f") + push("sensors") + include(),
        "/gg/g": push("gg") + include(namespace="g"),
    }
    start(ros, "".join(f"<group>{group}</group>" for group in groups.values()), "player:=false")
    nodes = runs(ros, len(groups))["radar_node"]
    given = [word for words, _, _ in nodes for word in words if word.startswith("__ns:=")]
    assert sorted(given) == sorted(f"__ns:={namespace}" for namespace in groups)
    end(ros)


def test_only_what_is_passed_reaches_us_and_our_end_leaves_the_parent_running(ros):
    parent = f"""<arg name="rviz" default="true"/><arg name="params_file" default="nav.yaml"/>
        <arg name="use_sim_time" default="false"/><let name="scenario" value="theirs"/>
        {include(record="first", namespace="a")}{include()}{include()}
        <arg name="rate" default="7"/><arg name="rviz_config" default="theirs.rviz"/>
        <executable cmd="other $(var rate) $(var rviz_config)"/>"""
    start(ros, parent, "rviz:=true", "pacing:=latest")
    found = runs(ros, 7)
    assert found.keys() == {"radar_node", "radar_player", "other"}
    assert found["other"][0][0] == ["7", "theirs.rviz"]
    usual = {"player": True, "stop_at_duration": True, "pacing": "latest", "use_sim_time": False}
    given = sorted((run[1] for run in found["radar_node"]), key=len)
    assert given == [usual, usual, usual | {"record": "first"}]
    words = [word for run in found["radar_node"] for word in run[0]]
    assert words.count("__ns:=/a") == words.count("__node:=radar_2") == 1
    assert words.count("radar/clock:=radar_2/clock") == 1

    (ros.folder / "fail").touch()
    (ros.folder / "end").touch()
    ros.while_running(lambda: ros.output.count("process has died") == 6)
    (ros.folder / "go").touch()
    end(ros)
    assert ros.output.count("process has finished cleanly") == 1


PARENTS = {
    "yaml": f"""launch:
- let: {{name: rviz, value: "true"}}
- group:
  - include: {{file: "{SIM}", arg: [{{name: record, value: "007"}}]}}
""",
    "py": """
from launch import LaunchDescription
from launch.actions import GroupAction, IncludeLaunchDescription, TimerAction
from launch_ros.substitutions import FindPackageShare
def generate_launch_description():
    file = [FindPackageShare("radar_sim_ros"), "/launch/sim.launch.py"]
    ours = IncludeLaunchDescription(file, launch_arguments={"record": "007"}.items())
    group = GroupAction([ours], launch_configurations={"rviz": "true"})
    return LaunchDescription([TimerAction(period=0.01, actions=[group])])
""",
}


@pytest.mark.parametrize("kind", PARENTS)
def test_a_parent_with_nothing_else_to_run_ends_cleanly_with_us(ros, kind):
    start(ros, PARENTS[kind], kind=kind)
    assert runs(ros, 2)["radar_node"][0][1]["record"] == "007"
    end(ros)


def test_a_parent_can_ask_to_end_with_our_failure(ros):
    (ros.folder / "fail").touch()
    start(ros, f'<executable cmd="other"/><group>{include(on_exit_shutdown="true")}</group>')
    runs(ros, 3)
    (ros.folder / "end").touch()
    assert ros.finish() != 0


def test_gazebos_arguments_and_environment_are_kept_apart_from_the_parents(ros):
    from ros.standins import install

    install(ros.folder, "ros_gz_sim", {"share/ros_gz_sim/launch/gz_sim.launch.py": GZ_SIM})
    parent = f"""<arg name="world" default="theirs"/><arg name="gz_version" default="6"/>
        <arg name="use_sim_time" default="false"/>
        {include(SIM.replace("sim.launch", "gazebo.launch"), bridge="false")}
        <executable cmd="after $(var gz_args none)"/>"""
    start(ros, parent)
    found = runs(ros, 3)
    assert found["gz"] == [(["8", "false"], {}, "1")]
    assert found["after"] == [(["none"], {}, None)]
    assert "use_sim_time" not in found["radar_node"][0][1]
    end(ros)
