"""Run every case, and rewrite the pictures and the tables of docs/explanation/validation.md."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.progress import track

from validation.cases import PICTURES
from validation.checks import Check, MissingData, Reference

DOCS = Path(__file__).parents[1] / "docs"
COLUMNS = 3


def draw(axes: Axes, check: Check) -> None:
    for curve in check.curves:
        (line,) = axes.plot(curve.x, curve.reference, linewidth=1)
        axes.plot(curve.x, curve.simulated, ".", color=line.get_color(), label=curve.label)
    low, high = axes.get_ylim()
    axes.set_ylim(low - check.bar, high + check.bar)
    axes.set_title(f"{check.title}\n(reference: {check.reference.value})", fontsize=10)
    axes.set(xlabel=check.x_label, ylabel=", ".join(filter(None, (check.quantity, check.unit))))
    if isinstance(np.ravel(check.curves[0].x)[0], str):
        axes.tick_params("x", labelrotation=60, labelsize=8)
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
    reference = "" if check.reference is Reference.ITSELF else f" {check.reference.value} |"
    return f"| {check.title} |{reference} {len(check.errors)} | {worst}{verdict} | {bar} |\n"


def main() -> None:
    rows = {"case": "", "consistency check": ""}
    for name, cases in PICTURES.items():
        checks = [check for case in track(cases, name) for check in case()]
        save_picture(DOCS / "images/validation" / f"{name}.png", checks)
        for check in checks:
            own = check.reference is Reference.ITSELF
            rows["consistency check" if own else "case"] += row(check)
    page = DOCS / "explanation/validation.md"
    text = page.read_text()
    for heading, body in rows.items():
        text = re.sub(rf"(\| {heading} \|.*\n.*\n)(\|.*\n)*", rf"\g<1>{body}", text, count=1)
        print(body)
    page.write_text(text)


if __name__ == "__main__":
    try:
        main()
    except MissingData as error:
        raise SystemExit(str(error)) from None
