"""DDS settings that deliver messages as large as a cube. Only the publisher needs them."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CONFIG = Path(__file__).parents[1] / "config"
SEGMENT = 2**28
"""Bytes of shared memory in fastdds.xml."""
SHARED_MEMORY = Path("/dev/shm")
LOADED_FILES = Path("/proc/self/maps")
VERIFIED = ("rmw_fastrtps_cpp", "rmw_fastrtps_dynamic_cpp", "rmw_cyclonedds_cpp")
"""The middlewares that are known to say when subscribers have received a message."""


@contextmanager
def large_message_settings() -> Iterator[None]:
    """Apply our DDS settings to ROS contexts made within the block. The user's take precedence."""
    # Imported here because the launch files and the tests use this module without rclpy.
    from rclpy.logging import get_logger
    from rclpy.utilities import get_rmw_implementation_identifier

    # Asking for its name also loads the middleware's libraries.
    if warning := delivery_warning(get_rmw_implementation_identifier()):
        get_logger("radar").warning(warning)
    with tempfile.NamedTemporaryFile(suffix=".xml") as profile:
        os.environ.update(dds_settings(Path(profile.name)))
        yield


def delivery_warning(rmw: str) -> str | None:
    """Return a start-up warning if the middleware `rmw` cannot confirm that frames arrive."""
    if rmw in VERIFIED:
        return None
    # rmw_zenoh answers "all acknowledged" at once, and drops messages when it is congested.
    verdict = "does not report" if rmw == "rmw_zenoh_cpp" else "is not known to report"
    return (
        f"{rmw} {verdict} when a message has arrived, so subscribers may miss frames; to get every "
        "frame, pass record:=FOLDER, or use rmw_fastrtps_cpp or rmw_cyclonedds_cpp"
    )


def dds_settings(profile: Path) -> dict[str, str]:
    """Return the environment variables to set, and write Fast DDS's `profile` if it is needed."""
    # Cyclone DDS reads a list of sources, and the later ones win.
    ours = (CONFIG / "cyclonedds.xml").read_text(encoding="utf-8").strip()
    settings = {"CYCLONEDDS_URI": ",".join(filter(None, [ours, os.environ.get("CYCLONEDDS_URI")]))}
    if version := _fast_dds_version():
        # Fast DDS reads one file. With version 3, ROS also loads what the old variable names.
        variables = ["FASTRTPS_DEFAULT_PROFILES_FILE"]
        if version >= (3, 0):
            variables.append("FASTDDS_DEFAULT_PROFILES_FILE")
        if not any(map(os.environ.get, variables)):
            profile.write_text(_fast_dds_profile(version), encoding="utf-8")
            settings[variables[-1]] = str(profile)
    return settings


def _fast_dds_version() -> tuple[int, int] | None:
    """Return the version of Fast DDS that this process has loaded, or None."""
    found = re.search(rb"/libfast(?:rtps|dds)\.so\.(\d+)\.(\d+)", LOADED_FILES.read_bytes())
    return (int(found[1]), int(found[2])) if found else None


def _fast_dds_profile(version: tuple[int, int]) -> str:
    text = (CONFIG / "fastdds.xml").read_text(encoding="utf-8")
    if version >= (3, 0):
        # Each version rejects the whole file if it holds the other's spelling.
        text = text.replace("heartbeatPeriod>", "heartbeat_period>")
    # Half of what is free is left to other programs: a container has only 64 MiB by default.
    free = shutil.disk_usage(SHARED_MEMORY).free if SHARED_MEMORY.is_dir() else 0
    text = text.replace(str(SEGMENT), str(max(min(SEGMENT, free // 2), 2**19)))
    if _ros_adds_udp(version):
        # ROS's UDP transport is then confined to this machine, and ours would reach beyond it.
        udp = "<transport_id>radar_udp</transport_id>"
        text = "".join(text.rsplit(udp, 1))
    return text


def _ros_adds_udp(version: tuple[int, int]) -> bool:
    """Humble (Fast DDS 2.6) obeys only the older variable, and Kilted (3.2) only the newer."""
    older = os.environ.get("ROS_LOCALHOST_ONLY") == "1"
    newer = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    return (older and version < (3, 0)) or (newer and version >= (2, 10))
