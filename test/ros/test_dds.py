"""The settings that each middleware is given, and what is said of those that promise less."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from radar_sim_ros.ros import dds

OLD, NEW = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
HUMBLE, JAZZY, KILTED = "libfastrtps.so.2.6.10", "libfastrtps.so.2.14.5", "libfastdds.so.3.2.2"
ONLY, RANGE = {"ROS_LOCALHOST_ONLY": "1"}, {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}


@pytest.fixture
def profiles(tmp_path, monkeypatch):
    """Gives Fast DDS's profiles by variable, in a process with this library and environment."""

    def given(library, **environment):
        for name in OLD, NEW, *ONLY, *RANGE:
            monkeypatch.setenv(name, environment.get(name, ""))
        loaded = ["librmw_fastrtps_cpp.so", "libfastcdr.so.2.2.5", library]
        (tmp_path / "maps").write_text("".join(f"0-1 r-xp 0 /opt/lib/{n}\n" for n in loaded))
        monkeypatch.setattr(dds, "LOADED_FILES", tmp_path / "maps")
        settings = dds.dds_settings(tmp_path / "profile.xml")
        return {name: ElementTree.parse(settings[name]) for name in settings.keys() & {OLD, NEW}}

    return given


@pytest.mark.parametrize(
    ("library", "variable", "element"),
    [
        (HUMBLE, OLD, "heartbeatPeriod"),
        (JAZZY, OLD, "heartbeatPeriod"),
        (KILTED, NEW, "heartbeat_period"),
    ],
)
def test_each_fast_dds_gets_its_own_spelling_under_its_own_variable(
    profiles, library, variable, element
):
    ((name, profile),) = profiles(library).items()
    (period,) = profile.find(".//{*}times")
    assert (name, period.tag.partition("}")[2]) == (variable, element)
    assert period.findtext("{*}nanosec") == "20000000"


@pytest.mark.parametrize(
    ("library", "variable", "ours"),
    [(JAZZY, OLD, False), (JAZZY, NEW, True), (KILTED, OLD, False), (KILTED, NEW, False)],
)
def test_ours_gives_way_to_a_profile_of_the_users_that_will_be_read(
    profiles, library, variable, ours
):
    assert bool(profiles(library, **{variable: "own.xml"})) == ours


@pytest.mark.parametrize(
    ("library", "environment", "udp"),
    [
        (HUMBLE, ONLY, False),
        (HUMBLE, RANGE, True),
        (JAZZY, {}, True),
        (JAZZY, ONLY, False),
        (JAZZY, RANGE, False),
        (KILTED, ONLY, True),
        (KILTED, RANGE, False),
    ],
)
def test_our_udp_is_left_out_only_where_ros_adds_its_own(profiles, library, environment, udp):
    (profile,) = profiles(library, **environment).values()
    assert ("radar_udp" in [item.text for item in profile.find(".//{*}userTransports")]) == udp


def test_only_a_middleware_that_is_known_to_acknowledge_starts_without_a_warning():
    assert dds.delivery_warning("rmw_fastrtps_cpp") is None
    assert dds.delivery_warning("rmw_cyclonedds_cpp") is None
    for rmw in "rmw_zenoh_cpp", "rmw_connextdds":
        assert dds.delivery_warning(rmw).startswith(rmw)
        assert "may miss frames" in dds.delivery_warning(rmw)


@pytest.mark.parametrize("rmw", ["rmw_fastrtps_cpp"])
def test_the_installed_fast_dds_takes_our_profile_and_the_warning_reaches_the_console(ros, rmw):
    code = """
import re, os, rclpy
from radar_sim_ros.ros import dds
dds.VERIFIED = ()
with dds.large_message_settings():
    rclpy.init()
    node = rclpy.create_node("probe")
    segments = re.findall(r"/dev/shm/fast\\S+", dds.LOADED_FILES.read_text())
    print(max(os.path.getsize(name) for name in segments if os.path.exists(name)))
    node.destroy_node()
    rclpy.shutdown()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert int(done.stdout) > 2**23
    (line,) = done.stderr.splitlines()
    assert "[WARN]" in line and "may miss frames" in line


def test_package_xml_names_what_opens_our_bags():
    manifest = ElementTree.parse(Path(__file__).parents[2] / "package.xml")
    assert {"ros2bag", "rosbag2_storage_mcap"} <= {e.text for e in manifest.findall("exec_depend")}
