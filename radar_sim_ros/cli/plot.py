"""`radar-sim plot`: draw a recording. Products that it lacks are computed from its cubes."""

from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from radar_sim_ros.cli.progress import tracked
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.plots import sheet, spectrogram
from radar_sim_ros.plots.spectrogram import EVERY_RANGE, Gate, gated
from radar_sim_ros.processing.processor import Processor
from radar_sim_ros.recording.recording import Recording
from radar_sim_ros.recording.source import PERIOD, RecordedRadar

MADE_FROM = {
    "range_doppler": "range_doppler",
    "range_azimuth": "range_azimuth",
    "points": "points",
    "spectrogram": "range_doppler",
}
"""The product that each kind of picture shows. All can be computed from `adc`."""
FEW_FRAMES = 8
"""With fewer frames, one column per frame is too coarse for a spectrogram."""


@dataclass(frozen=True)
class PlotOptions:
    radar: str | None = None
    frame: int | None = None
    kinds: Sequence[str] = ()
    gate: Gate | None = None
    span: tuple[float, float] | None = None
    """The seconds of simulation time that the spectrogram covers."""
    window: int | None = None
    """Chirps in the spectrogram's window; 0 gives one column per frame."""


def plot_recording(path: Path, options: PlotOptions, output: Path) -> str:
    """Save the picture, and return a description of it."""
    for name, bounds in (("--range", options.gate), ("--time", options.span)):
        if bounds and not bounds[0] < bounds[1]:
            raise UserError(f"{name} {bounds[0]:g} {bounds[1]:g}: give the lower bound first")
    recording = Recording(path)
    plotter = Plotter(recording, options)
    radar, kinds = plotter.radar, plotter.kinds()
    stills = [kind for kind in kinds if kind != "spectrogram"]
    title, frame = f"{path}: {radar.name}", None
    if stills:
        frame = plotter.frame(plotter.position, stills, also=["labels"])
        title += f", frame {frame.index} at {frame.stamp / 1e9:.3f} s"
    sheet.save_sheet(output, title, [plotter.panel(kind, frame) for kind in kinds])
    others = [name for name in recording.radars if name != radar.name]
    hint = f"; --radar also takes {', '.join(others)}" if others else ""
    return f"{title}: {', '.join(kinds)}{hint}"


def _chosen_radar(recording: Recording, options: PlotOptions) -> RecordedRadar:
    """Of a radar that was tuned while it was recorded, take the settings of the chosen frame."""
    name = options.radar or recording.radar().name.partition(PERIOD)[0]
    radars = [recording.radar(each) for each in recording.periods(name) or [name]]
    return next((radar for radar in radars if options.frame in radar.indices), radars[0])


class Plotter:
    """The panels of one radar."""

    def __init__(self, recording: Recording, options: PlotOptions) -> None:
        self.radar = _chosen_radar(recording, options)
        self._recording, self._options = recording.select(self.radar.name), options
        self._where = f"{recording.path}: radar '{self.radar.name}'"
        self._gate = options.gate or EVERY_RANGE
        indices = self.radar.indices
        if not len(indices):
            raise UserError(f"{self._where} has no frames")
        matches = np.flatnonzero(
            indices == (indices[0] if options.frame is None else options.frame)
        )
        if not len(matches):
            raise UserError(
                f"{self._where} has no frame {options.frame}; it has {len(indices)}, numbered "
                f"from {indices.min()} to {indices.max()}"
            )
        self.position = int(matches[0])

    def kinds(self) -> list[str]:
        """Return the kinds of plot that were asked for, or else all that can be drawn."""
        stored, options = set(self.radar.products), self._options
        possible = [kind for kind, product in MADE_FROM.items() if stored & {product, "adc"}]
        kinds = list(dict.fromkeys(options.kinds or possible or MADE_FROM))
        for kind in kinds:
            if kind not in possible:
                raise UserError(
                    f"{self._where} has no {MADE_FROM[kind]}, and no adc to compute it from; "
                    f"it has {', '.join(self.radar.products)}"
                )
        if options.window and "adc" not in stored:
            raise UserError(f"{self._where} has no adc, which --window needs")
        asked = options.kinds or options.span or options.window is not None
        if "spectrogram" in kinds and len(self.radar.indices) == 1 and not asked:
            kinds.remove("spectrogram")
        return kinds

    def frame(self, position: int, products: Collection[str], also: Collection[str] = ()) -> Frame:
        """Read a frame with `products`. Those not stored are computed from its cube, if any."""
        frame = self._read(position, [*products, *also])
        missing = [name for name in products if getattr(frame, name) is None]
        adc = self._read(position, ["adc"]).adc if missing else None
        if adc is None:
            return frame
        processor = self._processor
        spectrum = processor.spectrum(adc)
        steps = {name: getattr(processor, name.replace("points", "detect")) for name in missing}
        return replace(frame, **{name: step(spectrum) for name, step in steps.items()})

    def panel(self, kind: str, frame: Frame | None) -> sheet.Panel:
        if kind == "spectrogram":
            return self._spectrogram(frame)
        assert frame is not None
        product = getattr(frame, kind)
        if product is None:
            raise UserError(
                f"{self._where} lacks {kind} in frame {frame.index}; try another --frame"
            )
        if kind == "points":
            near, far = self._gate
            inside = product[(near <= product["range"]) & (product["range"] <= far)]
            reach = min(far, self.radar.axes.range[-1]) if far > 0 else self.radar.axes.range[-1]
            return partial(
                sheet.draw_cloud, replace(frame, points=inside), self.radar.sensor, reach
            )
        draw = sheet.draw_range_doppler if kind == "range_doppler" else sheet.draw_range_azimuth
        return partial(draw, gated(product, self._gate))

    def _spectrogram(self, shown: Frame | None) -> sheet.Panel:
        radar, sensor, gate = self.radar, self.radar.sensor, self._gate
        positions = self._positions()
        window = self._window(len(positions))
        with closing(tracked(positions, "Spectrogram")) as progress:
            if window:
                cubes = (self._read(position, ["adc"]) for position in progress)
                made = spectrogram.chirp_spectrogram(
                    cubes, len(positions), sensor, radar.processing, gate, window
                )
            else:
                maps = (self.frame(position, ["range_doppler"]) for position in progress)
                made = spectrogram.frame_spectrogram(maps, sensor, gate)
        ranges = "all ranges" if gate == EVERY_RANGE else f"{gate[0]:g} to {gate[1]:g} m"
        columns = f"windows of {window} chirps" if window else "a column a frame"
        mark = shown.stamp / 1e9 + sensor.frame_duration / 2 if shown else None
        return partial(sheet.draw_spectrogram, made, f"Spectrogram: {ranges}, {columns}", mark)

    def _window(self, frames: int) -> int:
        """Return the chirps per window. Short windows are the default if they leave no long
        gaps."""
        sensor = self.radar.sensor
        if self._options.window is not None:
            return self._options.window
        finer = "adc" in self.radar.products and (
            spectrogram.has_high_duty_cycle(sensor) or frames < FEW_FRAMES
        )
        return spectrogram.default_window(sensor) if finer else 0

    def _positions(self) -> list[int]:
        """Return the positions of the frames in `--time`, within the chosen frame's run."""
        indices, sensor = self.radar.indices, self.radar.sensor
        runs = np.cumsum(np.diff(indices, prepend=indices[0]) <= 0)
        positions = np.flatnonzero(runs == runs[self.position])
        if span := self._options.span:
            after = (indices[positions] - indices[self.position]) / sensor.waveform.frame_rate
            times = self._read(self.position, []).stamp / 1e9 + after
            positions = positions[(times + sensor.frame_duration > span[0]) & (times < span[1])]
            if not len(positions):
                raise UserError(
                    f"{self._where} has no frame within --time {span[0]:.12g} {span[1]:.12g}; "
                    f"its frames start from {times[0]:.3f} to {times[-1]:.3f} s"
                )
        return list(positions.tolist())

    def _read(self, position: int, products: Collection[str]) -> Frame:
        stored = [name for name in products if name in self.radar.products]
        return self._recording.select(products=stored)[position]

    @cached_property
    def _processor(self) -> Processor:
        return Processor(self.radar.sensor, self.radar.processing)
