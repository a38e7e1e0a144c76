"""Write a recording's cubes as a raw file of TI's DCA1000."""

from pathlib import Path

from radar_sim_ros.base.atomic_files import atomic_file, read_json
from radar_sim_ros.base.text import pluralise
from radar_sim_ros.capture.dca1000 import FrameLayout, raw_format
from radar_sim_ros.capture.signs import inverted_antennas, with_signs_applied
from radar_sim_ros.cli.cubes import recorded_cubes
from radar_sim_ros.cli.progress import tracked
from radar_sim_ros.cli.targets import claimed_file
from radar_sim_ros.errors import UserError

DEFAULT_LANES = 2


def export_recording(
    path: Path,
    output: Path,
    name: str | None,
    lanes: int | None,
    swap_iq: bool | None,
    overwrite: bool,
) -> str:
    """Write one radar's frames and a sensor file beside them, and return a summary."""
    if output.suffix.lower() != ".bin":
        raise UserError(
            f"{output}: a DCA1000 file's name ends in .bin; for a folder, give --format"
        )
    sensor_file = output.with_suffix(".sensor.yaml")
    with claimed_file(output, overwrite, [path]), claimed_file(sensor_file, overwrite, [path]):
        _check_was_exported(sensor_file)
        return _export(path, output, sensor_file, name, lanes, swap_iq)


def _check_was_exported(description: Path) -> None:
    """Refuse to replace a sensor file that is not JSON, since `export` did not write it."""
    try:
        if description.exists():
            read_json(description)
    except UserError:
        raise UserError(
            f"{description}: was not written by export, so it is never overwritten; choose "
            "another name with -o"
        ) from None


def _export(
    path: Path,
    output: Path,
    sensor_file: Path,
    name: str | None,
    lanes: int | None,
    swap_iq: bool | None,
) -> str:
    cubes, radar = recorded_cubes(path, name)
    sensor = radar.sensor
    if not sensor.quantised:
        raise UserError(
            f"{path}: '{radar.name}' has no ADC counts to export; simulate it with a preset's "
            "front end, or set frontend.gain_db and adc_bits"
        )
    if lanes is None and not (sensor.dca1000 and sensor.dca1000.lanes):
        lanes = DEFAULT_LANES
    # The file holds only this radar, even if it is one sub-frame of several.
    alone = {"samples_before": 0, "samples_after": 0}
    stored_format = raw_format(sensor, lanes, swap_iq).model_copy(update=alone)
    sensor, layout = (
        sensor.model_copy(update={"dca1000": stored_format}),
        FrameLayout(sensor, stored_format),
    )
    inverted = inverted_antennas(sensor)
    with atomic_file(output) as file, atomic_file(sensor_file) as description:
        for adc in map(cubes.cube, tracked(range(cubes.frames), "Exporting")):
            file.write(layout.encode(with_signs_applied(adc, sensor)).data)
        description.write(sensor.model_dump_json(indent=2).encode() + b"\n")
    order = ", Q before I," if stored_format.swap_iq else ""
    order += f" with {inverted} inverted" if inverted else ""
    count = pluralise(cubes.frames, "frame")
    return f"Wrote {count} of {layout}{order} to {output}, and {sensor_file}"
