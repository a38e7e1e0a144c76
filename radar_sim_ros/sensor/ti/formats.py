"""Choosing the reader for a file that configures a TI device."""

from pathlib import Path

from radar_sim_ros.base.user_files import read_text
from radar_sim_ros.sensor.ti.script import MAX_PROFILE_BYTES, Script, read_script
from radar_sim_ros.sensor.ti.studio_json import read_studio_json
from radar_sim_ros.sensor.ti.studio_xml import read_studio_xml
from radar_sim_ros.sensor.ti.xwrl import is_xwrl, translate_xwrl


def is_profile(path: Path) -> bool:
    """A `.json` file may also hold a sensor's own keys, so its content decides."""
    if path.suffix.lower() == ".json":
        return '"mmWaveDevices"' in read_text(path, 16 * MAX_PROFILE_BYTES)
    return path.suffix.lower() in (".cfg", ".lua", ".xml")


def read_commands(path: Path, board_name: object) -> Script:
    """A file whose suffix is not one of mmWave Studio's is read as a `.cfg`."""
    suffix = path.suffix.lower()
    if suffix == ".lua":
        from radar_sim_ros.sensor.ti.studio_lua import read_studio_lua

        return read_studio_lua(path, board_name)
    if suffix == ".json":
        return read_studio_json(path)
    if suffix == ".xml":
        return read_studio_xml(path)
    script = read_script(path)
    return translate_xwrl(script) if is_xwrl(script) else script
