"""`radar-sim compare` for clouds and range-azimuth maps, whose frames need not be paired."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros.base.text import pluralise
from radar_sim_ros.capture.measure import measured_frames
from radar_sim_ros.capture.reading import applicable_options, open_capture
from radar_sim_ros.capture.source import ReadOptions
from radar_sim_ros.clouds.cloud import CloudOptions, Clouds
from radar_sim_ros.clouds.maps import (
    Extent,
    LabelledMap,
    array_maps,
    map_distributions,
    recorded_maps,
    shared_view,
)
from radar_sim_ros.clouds.reading import container_of, read_clouds, recorded_frames
from radar_sim_ros.clouds.statistics import (
    Distributions,
    Pair,
    cloud_distributions,
    default_edges,
    mean_distance,
    paired,
)
from radar_sim_ros.errors import UserError
from radar_sim_ros.plots.distributions import cloud_panels, map_panels, save_distributions
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.sensor import Sensor

MEASURED, SIMULATED = "measured", "simulated"
MAX_MAPS = 200
"""Maps are held in memory, so by default only this many are read from each source."""
MAX_BANDS = 12


def parse_bands(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        edges = np.array(text.split(","), float)
    except ValueError:
        edges = np.zeros(0)
    if not (2 <= len(edges) <= MAX_BANDS + 1 and edges[0] >= 0 and (np.diff(edges) > 0).all()):
        raise UserError(f"--bands: give 2 to {MAX_BANDS + 1} rising ranges, such as 5,20,40,60")
    return [float(edge) for edge in edges.clip(max=1e9)]


def compare_clouds(
    measured: Path,
    simulated: Path,
    options: CloudOptions,
    edges: Sequence[float] | None,
    picture: Path,
    as_json: bool,
) -> str:
    first = read_clouds(measured, options)
    # The options describe the measured files, unless the others are not a simulation either.
    container = container_of(simulated)
    own = replace(options, boxes=None, topic=options.topic if container == "bag" else None)
    own = replace(own, columns=None) if container == "recording" else own
    sets = {MEASURED: first, SIMULATED: read_clouds(simulated, own)}
    distributions = draw_clouds(sets, edges, picture)
    sources = {name: str(clouds) for name, clouds in sets.items()}
    return _report(sources, paired(*distributions.values()), picture, as_json)


def draw_clouds(
    sets: Mapping[str, Clouds], edges: Sequence[float] | None, picture: Path
) -> dict[str, Distributions]:
    """Draw sets of clouds, and return their distributions. The measured set gives the scale."""
    edges = edges or default_edges(float(np.percentile(sets[MEASURED].points["range"], 99)))
    distributions = {name: cloud_distributions(clouds, edges) for name, clouds in sets.items()}
    frames = {name: cloud_panels(clouds, edges[-1]) for name, clouds in sets.items()}
    title = "Clouds from above, brighter by level. Bars show the median, quartiles and deciles."
    save_distributions(picture, title, frames, distributions)
    return distributions


def compare_maps(
    measured: Path,
    simulated: Path,
    sensor: Sensor | None,
    radar: str | None,
    options: ReadOptions,
    settings: ProcessingSettings | None,
    extent: Extent | None,
    edges: Sequence[float] | None,
    picture: Path,
    as_json: bool,
) -> str:
    """A capture takes the recording's sensor and processing settings, where those are None."""

    def read(path: Path) -> Iterator[LabelledMap]:
        if container_of(path) != "files":
            return recorded_maps(path, radar)
        if extent:
            return array_maps(path, extent)
        if sensor is None and container_of(simulated) == "files":
            raise UserError(
                f"{path}: give --sensor if it holds cubes, or --extent if it holds maps"
            )
        if sensor and settings:
            own, processing = sensor, settings
        else:
            _, recorded = next(recorded_frames(simulated, radar, "range_azimuth"))
            own, processing = recorded.sensor, settings or recorded.processing
        capture = open_capture(path, own, applicable_options(options, path))
        frames = measured_frames(capture, own, processing, ["range_azimuth"])
        return (LabelledMap(frame.range_azimuth) for frame in frames if frame.range_azimuth)

    paths = {MEASURED: measured, SIMULATED: simulated}
    whole = {
        name: list(islice(read(path), options.frames or MAX_MAPS)) for name, path in paths.items()
    }
    for name in (name for name, maps in whole.items() if not maps):
        raise UserError(f"{paths[name]}: holds no maps")
    sets = {
        name: [
            replace(each, power=shared_view(each.power, whole[other][0].power))
            for each in whole[name]
        ]
        for name, other in ((MEASURED, SIMULATED), (SIMULATED, MEASURED))
    }
    edges = edges or default_edges(float(sets[MEASURED][0].power.range[-1]))
    distributions = {name: map_distributions(maps, edges) for name, maps in sets.items()}
    frames = {name: map_panels([each.power for each in maps]) for name, maps in sets.items()}
    title = "Maps from above, in dB over their median. Bars show the median, quartiles and deciles."
    save_distributions(picture, title, frames, distributions)
    sources = {name: pluralise(len(maps), "range-azimuth map") for name, maps in sets.items()}
    return _report(sources, paired(*distributions.values()), picture, as_json)


def _report(sources: Mapping[str, str], pairs: list[Pair], picture: Path, as_json: bool) -> str:
    if as_json:
        summary = {"mean_distance": mean_distance(pairs), "picture": str(picture)}
        return json.dumps({**sources, **summary, "distributions": [*map(_entry, pairs)]}, indent=2)
    lines = [f"{name}: {source}" for name, source in sources.items()]
    lines.append(table({SIMULATED: pairs}))
    return "\n".join([*lines, f"Picture: {picture}"])


def _entry(pair: Pair) -> dict[str, Any]:
    measure, (gap, area) = pair.measure, pair.distances
    summaries = {
        name: {"samples": len(values), "median": np.median(values), "mean": values.mean()}
        for name, values in ((MEASURED, pair.measured), (SIMULATED, pair.other))
    }
    where = {"range_m": measure.band, "class": measure.category}
    what = {"name": measure.name, "unit": measure.unit, **where}
    return {**what, **summaries, "distance": gap, "wasserstein": area}


def table(sets: Mapping[str, Sequence[Pair]]) -> str:
    """Tabulate each set's medians and distances, for the measures that all of them have."""
    by_measure = [{pair.measure: pair for pair in pairs} for pairs in sets.values()]
    rows = [
        [own[m] for own in by_measure] for m in by_measure[0] if all(m in o for o in by_measure)
    ]
    columns = "".join(f"{name:>11}{'distance':>10}" for name in sets)
    lines, title = [f"{'medians':36}{'range':>11}{MEASURED:>10}{columns}"], ""
    for row in rows:
        measure = row[0].measure
        label, title = "" if measure.title == title else measure.title, measure.title
        cells = "".join(f"{_median(p.other):>11}{p.distances[0]:10.2f}" for p in row)
        lines.append(f"{label:36}{measure.where:>11}{_median(row[0].measured):>10}{cells}")
    means = "".join(f"{mean_distance(column):21.3f}" for column in zip(*rows, strict=True))
    return "\n".join([*lines, f"{'mean distance':57}{means}"])


def _median(values: np.ndarray) -> str:
    median = float(np.median(values))
    return f"{median:.{0 if abs(median) >= 100 else 1 if abs(median) >= 1 else 2}f}"
