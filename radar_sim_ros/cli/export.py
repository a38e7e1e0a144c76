"""`radar-sim export`: a recording's cubes as the raw file of TI's DCA1000."""

from pathlib import Path

from radar_sim_ros.capture.dca1000 import Layout, check_swap, swapped
from radar_sim_ros.cli.cubes import recorded_cubes
from radar_sim_ros.cli.progress import tracked
from radar_sim_ros.cli.targets import check_file
from radar_sim_ros.errors import UserError
from radar_sim_ros.storage import whole_file
from radar_sim_ros.words import some


def export_recording(
    path: Path, output: Path, name: str | None, lanes: int, swap_iq: bool, overwrite: bool
) -> str:
    """Write one radar's frames, and its sensor beside them, and say how to read them."""
    if output.suffix.lower() != ".bin":
        raise UserError(f"{output}: a DCA1000 file's name ends in .bin")
    beside = output.with_suffix(".sensor.yaml")
    for target in (output, beside):
        check_file(target, overwrite)
    cubes, radar = recorded_cubes(path, name)
    sensor = radar.sensor
    if not sensor.quantised:
        raise UserError(
            f"{path}: '{radar.name}' has no ADC counts to export; simulate it with a preset's "
            "front end, or give its own one gain_db and adc_bits"
        )
    check_swap(sensor, swap_iq)
    layout = Layout(sensor, lanes)
    output.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(output) as file, whole_file(beside) as description:
        for adc in map(cubes.cube, tracked(range(cubes.frames), "Exporting")):
            file.write(layout.encode(swapped(adc) if swap_iq else adc).data)
        description.write(sensor.model_dump_json(indent=2).encode() + b"\n")
    return f"Wrote {some(cubes.frames, 'frame')} of {layout} to {output}, and {beside}"
