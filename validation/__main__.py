"""Run every case, and rewrite the pictures and the table of docs/validation.md."""

import re
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.progress import track

from validation.cases import PICTURES
from validation.checks import Check, MissingData

DOCS = Path(__file__).parents[1] / "docs"
COLUMNS = 3


def draw(axes: Axes, check: Check) -> None:
    for curve in check.curves:
        (line,) = axes.plot(curve.x, curve.reference, linewidth=1)
        axes.plot(curve.x, curve.simulated, ".", color=line.get_color(), label=curve.label)
    low, high = axes.get_ylim()
    axes.set_ylim(low - check.bar, high + check.bar)
    axes.set_title(check.title, fontsize=10)
    axes.set(xlabel=check.x_label, ylabel=", ".join(filter(None, (check.quantity, check.unit))))
    axes.legend(fontsize=7)


def save_picture(path: Path, checks: Sequence[Check]) -> None:
    rows = -(-len(checks) // COLUMNS)
    figure = Figure(figsize=(4.2 * COLUMNS, 3 * rows), layout="constrained")
    for place, check in enumerate(checks, start=1):
        draw(figure.add_subplot(rows, COLUMNS, place), check)
    figure.savefig(path, dpi=80)


def row(check: Check) -> str:
    unit = check.unit.replace("dBsm", "dB")
    verdict = "" if check.worst < check.bar else " **fails**"
    worst, bar = f"{check.worst:.3f} {unit}".strip(), f"{check.bar:g} {unit}".strip()
    return f"| {check.title} | {len(check.errors)} | {worst}{verdict} | {bar} |\n"


def main() -> None:
    table = "| case | points | worst error | bar |\n|---|---|---|---|\n"
    (DOCS / "images/validation").mkdir(exist_ok=True)
    for name, cases in PICTURES.items():
        checks = [check for case in track(cases, name) for check in case()]
        save_picture(DOCS / "images/validation" / f"{name}.png", checks)
        table += "".join(map(row, checks))
    page = DOCS / "explanation/validation.md"
    page.write_text(re.sub(r"\| case \|.*\n(\|.*\n)*", table, page.read_text(), count=1))
    print(table)


if __name__ == "__main__":
    try:
        main()
    except MissingData as error:
        raise SystemExit(str(error)) from None
