"""The options of `radar-sim dataset`."""

from pathlib import Path
from typing import Annotated

import typer

from radar_sim_ros.cli.interrupt import reported_interrupt
from radar_sim_ros.cli.options import Workers, source


def dataset(
    scenario: Annotated[Path, source("SCENARIO", "A scenario YAML file with variation.")],
    output: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="DIR", help="A new data set, or one to resume."),
    ],
    sequences: Annotated[
        int | None, typer.Option(metavar="N", help="Total number of sequences; by default 10.")
    ] = None,
    frames: Annotated[
        int | None, typer.Option(metavar="N", help="Frames per radar; overrides duration.")
    ] = None,
    test_share: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Share of test sequences; by default 0.2.")
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, max=2**63 - 1, metavar="N", help="Override the file's seed."),
    ] = None,
    output_format: Annotated[
        str | None,
        typer.Option("--format", metavar="npz|mcap", help="File format; by default npz."),
    ] = None,
    outputs: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="What to store, such as adc,labels.")
    ] = None,
    int16: Annotated[
        bool | None, typer.Option("--int16/--no-int16", help="Store ADC counts in half the bytes.")
    ] = None,
    compress: Annotated[
        bool | None, typer.Option("--compress/--no-compress", help="Compress the files (slower).")
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on Ray: auto, local, or a head's HOST:PORT."),
    ] = None,
    workers: Workers = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only check, and estimate the size and time.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the data set in DIR.")
    ] = False,
) -> None:
    """Simulate many varied sequences, for training and testing.

    Options override the file's dataset block. The same command resumes a run that was stopped.
    """
    with reported_interrupt():
        from radar_sim_ros.cli.generate import RunOptions, generate
        from radar_sim_ros.dataset.template import load_template

        template = load_template(
            scenario,
            seed,
            sequences=sequences,
            frames=frames,
            test_share=test_share,
            format=output_format,
            outputs=",".join(outputs).lower().replace(",", " ").split() if outputs else None,
            int16=int16,
            compress=compress,
        )
        generate(template, output, RunOptions(ray, workers, dry_run, overwrite, scenario))
