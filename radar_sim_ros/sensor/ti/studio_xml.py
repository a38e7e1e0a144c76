"""The XML that mmWave Studio saves. It holds its panels, and so one profile and one chirp."""

import re
from pathlib import Path
from xml.etree import ElementTree

from radar_sim_ros.base.user_files import read_text
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor.ti import studio_calls
from radar_sim_ros.sensor.ti.frames import span
from radar_sim_ros.sensor.ti.script import MAX_PROFILE_BYTES, Command, Script

PANELS = {
    "apiname_channel_cfg": ("channelCfg", studio_calls.channels),
    "apiname_adc_cfg": ("adcCfg", studio_calls.adc),
    "apiname_profile_cfg": ("profileCfg", studio_calls.profile),
    "apiname_chirp_cfg": ("chirpCfg", studio_calls.chirp),
    "apiname_frame_cfg": ("frameCfg", studio_calls.frame),
    "apiname_lvdslane_cfg": ("laneCfg", studio_calls.lanes),
}
PANEL_LETTER = re.compile(r"^[pcf](?=profileId|chirp)")
"""A name that two panels share starts with its panel's initial."""
COUNTED_FROM_ONE = re.compile(r"(tx|lane)(\d)(Enable|OutPowerBackoffCode|PhaseShifter|En)")


def read_studio_xml(path: Path) -> Script:
    try:
        root = ElementTree.fromstring(read_text(path, MAX_PROFILE_BYTES).lstrip())
    except ElementTree.ParseError as error:
        raise UserError(f"{path}: not valid XML: {error}") from None
    commands: list[Command] = []
    for element in root:
        if element.tag in PANELS:
            commands += PANELS[element.tag][1](_panel(path, element))
    spellings = {name: tag for tag, (name, _) in PANELS.items()}
    script = Script(path, tuple(commands), None, "mmWave Studio XML file", spellings)
    script.require("profileCfg", "chirpCfg", "frameCfg")
    saved = span(script.last("chirpCfg"), "startIdx", "endIdx")
    for index in span(script.last("frameCfg"), "chirpStartIdx", "chirpEndIdx"):
        if index not in saved:
            raise UserError(
                f"{path}: the frame sends chirp {index}, but mmWave Studio's XML keeps only the "
                "chirp that was set last; export the configuration as .mmwave.json instead"
            )
    return script


def _panel(path: Path, element: ElementTree.Element) -> Command:
    source, arguments = Command(str(path), element.tag), {}
    for parameter in element.iter("param"):
        name = PANEL_LETTER.sub("", parameter.get("name", ""))
        if element.tag != "apiname_channel_cfg" and (match := COUNTED_FROM_ONE.fullmatch(name)):
            name = f"{match[1]}{int(match[2]) - 1}{match[3]}"
        # Studio writes numbers as Windows is set to, and never groups their digits.
        arguments[name] = source.number(parameter.get("value", "").strip().replace(",", "."))
    return Command(str(path), element.tag, given=arguments)
