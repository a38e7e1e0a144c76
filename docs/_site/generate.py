"""Write the pages that come from the source: the commands' options and the built-in materials."""

from collections.abc import Iterable, Sequence
from enum import Enum
from pathlib import Path

from typer.main import get_command

from radar_sim_ros.cli.main import app
from radar_sim_ros.scene.catalogue import BUILT_IN

REFERENCE = Path(__file__).parents[1] / "reference"
NOTICE = "<!-- scripts/docs writes this page. Edit the source that it comes from. -->\n\n"
FREQUENCIES = (24e9, 60e9, 77e9)


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def option_row(option) -> list[str]:
    default = option.default
    if option.param_type_name == "argument":
        return [f"`{option.metavar}`", option.help]
    choices = [choice.value for choice in type(default)] if isinstance(default, Enum) else []
    value = "" if option.is_flag else option.metavar or "|".join(choices) or "NAME"
    names = ", ".join(f"`{f'{name} {value}'.strip()}`" for name in option.opts)
    names += "".join(f", `{name}`" for name in option.secondary_opts)
    if option.required:
        return [names, f"{option.help} Required."]
    if default is None or option.is_flag:
        return [names, option.help]
    return [names, f"{option.help} The default is `{getattr(default, 'value', default)}`."]


def options_page() -> str:
    text = "# Command options\n\n[Commands](commands.md) has the rules that they share.\n"
    for name, command in get_command(app).commands.items():
        rows = table(["argument", "meaning"], map(option_row, command.params))
        required = (
            option_row(option)[0].split("`")[1] for option in command.params if option.required
        )
        usage = " ".join(["radar-sim", name, *required])
        text += f"\n## {name}\n\n`{usage}`\n\n{command.help}\n\n{rows}"
    return text


def materials_page() -> str:
    rows = []
    for name, material in BUILT_IN.items():
        values = ["{:.3g}, {:.2g}".format(*material.dielectric(f)) for f in FREQUENCIES]
        height = f"{material.rms_height * 1e3:g}"
        roughness = ["", height] if material.rms_height else [f"{material.scattering:g}", ""]
        rows.append([f"`{name}`", *values, f"{material.thickness:g}", *roughness])
    heading = ["name", *(f"{f / 1e9:g} GHz" for f in FREQUENCIES), "thickness, m"]
    heading += ["scattering", "RMS height, mm"]
    return (
        "# Built-in materials\n\nEach frequency has the relative permittivity and the conductivity "
        "in S/m. [Materials](materials.md#built-in) gives the sources.\n\n" + table(heading, rows)
    )


def pages() -> dict[Path, str]:
    return {
        REFERENCE / "options.md": NOTICE + options_page(),
        REFERENCE / "material-table.md": NOTICE + materials_page(),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
