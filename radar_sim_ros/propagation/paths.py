"""The propagation paths that the solver returns and that signal synthesis takes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Ints
from radar_sim_ros.base.atomic_files import load_archive, save_archive
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT

if TYPE_CHECKING:  # It loads the ray tracer.
    from radar_sim_ros.propagation.traced_paths import TracedPaths

FORMAT = "radar_sim_ros/paths"
FORMAT_VERSION = 2
"""Version 2 added `span`."""
WHOLE_SPAN = (-np.inf, np.inf)
WAVE_FIELDS = ("amplitude", "delay", "range_rate", "departure", "arrival")
VERTEX_FIELDS = ("kinds", "objects", "points")


class Interaction(IntEnum):
    """What happens to a path at a surface."""

    NONE = 0
    SPECULAR = 1
    DIFFUSE = 2
    TRANSMISSION = 3
    DIFFRACTION = 4
    OPTICS = 5
    """Coherent scattering by a small or curved surface; a corner reflector has two or three."""


@dataclass(frozen=True, eq=False)
class Paths:
    """Paths from the radar's origin back to it, at one instant. Vectors are in the radar's frame.

    A path adds sqrt(P) amplitude exp(+j 2 pi ((f0 + S t) tau - S tau^2 / 2)) to the cube.

    Traced paths stay on the device, and each field comes to the host when it is first read.
    """

    amplitude: Complexes
    """(paths,) field gain, antenna patterns included and the phase of the delay left out."""
    delay: Floats
    """(paths,) s, round trip, float64."""
    range_rate: Floats
    """(paths,) m/s: half the rate at which the path grows."""
    departure: Floats
    """(paths, 3) unit vector along which the path leaves."""
    arrival: Floats
    """(paths, 3) unit vector from the radar towards where the path comes back from."""
    kinds: Ints
    """(paths, depth) `Interaction` at each surface in turn, then NONE."""
    objects: Ints
    """(paths, depth) index in the scenario's `objects` of each surface, then -1. Rain and a
    radar's covers are -1 too."""
    points: Floats
    """(paths, depth, 3) m, where each surface is met, then zero."""
    span: Floats | None = None
    """(paths, 2) s from the trace: when each path begins and ends, or None if all last throughout.

    A rotor's paths are brief, and their other fields hold at the middle of their span. Every other
    path spans -inf to inf.
    """

    @classmethod
    def read_from(cls, traced: "TracedPaths") -> "Paths":
        """Return paths that take each field from `traced`, when it is first read."""
        paths = object.__new__(cls)
        vars(paths)["_traced"] = traced
        return paths

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> np.ndarray:
            if name not in WAVE_FIELDS + VERTEX_FIELDS or "_traced" not in vars(self):
                raise AttributeError(f"'Paths' object has no attribute '{name}'")
            return vars(self).setdefault(name, self._traced.read(name))

    def __getstate__(self) -> dict[str, Any]:
        return self._arrays

    def unread_on_device(self, names: Sequence[str]) -> "TracedPaths | None":
        """Return the paths on the device, unless one of these fields may have been edited."""
        return vars(self).get("_traced") if vars(self).keys().isdisjoint(names) else None

    def without_transmissions(self) -> "Paths":
        """Return the same paths with only their bounces in `kinds`, `objects` and `points`.

        For traced paths, these are much quicker to read than the whole tables.
        """
        if traced := self.unread_on_device(VERTEX_FIELDS):
            waves = {name: getattr(self, name) for name in WAVE_FIELDS}
            return Paths(**waves, **traced.without_transmissions())
        passes = self.kinds == Interaction.TRANSMISSION
        rows, tables = np.flatnonzero(passes.any(axis=1)), {}
        order = rows[:, None], np.argsort(passes[rows], axis=1, kind="stable")
        for name, padding in zip(VERTEX_FIELDS, (0, -1, 0), strict=True):
            tables[name] = values = np.array(getattr(self, name), order="F")
            moved = values[order]
            moved[passes[order]] = padding
            values[rows] = moved
        depth = max(np.count_nonzero(tables["kinds"].any(axis=0)), 1)
        return replace(self, **{name: values[:, :depth] for name, values in tables.items()})

    def __len__(self) -> int:
        return traced.count if (traced := self.unread_on_device(["delay"])) else len(self.delay)

    def __getitem__(self, which: Bools | Ints | slice) -> "Paths":
        """Select paths by a mask, indices or a slice, as in `paths[paths.bounces == 1]`."""
        return replace(self, **{name: values[which] for name, values in self._arrays.items()})

    def without(self, indices: Ints) -> "Paths":
        """Remove the paths at `indices`, and keep the arrays column-major."""
        if not len(indices):
            return self
        kept = np.delete(np.arange(len(self)), indices)
        return replace(self, **{n: own.T.take(kept, axis=-1).T for n, own in self._arrays.items()})

    @property
    def _arrays(self) -> dict[str, np.ndarray]:
        named = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: values for name, values in named if values is not None}

    @classmethod
    def blank(cls, count: int, depth: int) -> "Paths":
        """Allocate paths to be filled in, column-major because they are used by component."""
        return cls(
            amplitude=np.empty(count, np.complex64),
            delay=np.empty(count),
            range_rate=np.empty(count, np.float32),
            departure=np.empty((count, 3), np.float32, order="F"),
            arrival=np.empty((count, 3), np.float32, order="F"),
            kinds=np.zeros((count, depth), np.uint8, order="F"),
            objects=np.full((count, depth), -1, np.int32, order="F"),
            points=np.zeros((count, depth, 3), np.float32, order="F"),
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Paths"]) -> "Paths":
        depth = max((part.kinds.shape[1] for part in parts if len(part)), default=1)
        whole, start = cls.blank(sum(map(len, parts)), depth), 0
        if any(part.span is not None for part in parts):
            whole = replace(whole, span=np.full((len(whole), 2), WHOLE_SPAN))
        for part in filter(len, parts):
            for name, values in part._arrays.items():
                place = slice(start, start + len(part)), *map(slice, values.shape[1:])
                getattr(whole, name)[place] = values
            start += len(part)
        return whole

    def save(self, path: str | Path) -> None:
        """Write an npz file with an array for each field. The write is atomic."""
        save_archive(Path(path), FORMAT, FORMAT_VERSION, self._arrays)

    @classmethod
    def load(cls, path: str | Path) -> "Paths":
        """Read a file that `save` wrote."""
        arrays = load_archive(Path(path), FORMAT, FORMAT_VERSION)
        for field in fields(cls):
            if field.name not in arrays and field.name != "span":
                raise UserError(f"{path}: {field.name}: is missing")
        count, depth = arrays["delay"].size, max(arrays["kinds"].shape[1:], default=1)
        layout: dict[str, tuple[str, tuple[int, ...]]] = {
            "amplitude": ("c", (count,)),
            "delay": ("f", (count,)),
            "range_rate": ("f", (count,)),
            "departure": ("f", (count, 3)),
            "arrival": ("f", (count, 3)),
            "kinds": ("iu", (count, depth)),
            "objects": ("i", (count, depth)),
            "points": ("f", (count, depth, 3)),
        }
        if "span" in arrays:
            layout["span"] = "f", (count, 2)
        for name, (kinds, shape) in layout.items():
            array = arrays[name]
            if array.dtype.kind not in kinds or array.shape != shape:
                raise UserError(
                    f"{path}: {name}: {array.dtype} of shape {array.shape} does not fit a record "
                    f"of {count} paths"
                )
        return cls(**{name: arrays[name] for name in layout})

    def averaged(self, duration: float) -> "Paths":
        """Scale each brief path to its mean power over the `duration` that the trace serves."""
        if self.span is None:
            return self
        start, end = self.span.clip(-duration / 2, duration / 2).T
        scale = np.sqrt((end - start) / duration, dtype=np.float32)
        return replace(self, amplitude=self.amplitude * scale)

    @property
    def brief(self) -> Bools:
        """(paths,) whether the path lasts for only a part of the chirps, as a rotor's does."""
        if self.span is None:
            return np.zeros(len(self), bool)
        return np.asarray(np.isfinite(self.span[:, 0]) & np.isfinite(self.span[:, 1]))

    @property
    def range(self) -> Floats:
        """(paths,) m: half the path's length."""
        return self.delay * (SPEED_OF_LIGHT / 2)

    @property
    def power(self) -> Floats:
        """(paths,) received over transmitted power."""
        return self.amplitude.real**2 + self.amplitude.imag**2

    @property
    def scatters(self) -> Bools:
        """(paths, depth) whether each interaction is diffuse, diffraction or physical optics."""
        return (self.kinds == int(Interaction.DIFFUSE)) | (
            self.kinds >= int(Interaction.DIFFRACTION)
        )

    @property
    def bounces(self) -> Ints:
        """(paths,) the number of interactions, not counting transmission through a slab."""
        turns = (self.kinds != Interaction.NONE) & (self.kinds != Interaction.TRANSMISSION)
        return np.count_nonzero(turns, axis=1)

    def touches(self, *objects: int) -> Bools:
        """(paths,) whether the path meets any of these, by index in the scenario's `objects`."""
        for index in objects:
            if not isinstance(index, int | np.integer) or index < 0:
                raise UserError(f"{index!r} is not an index in the scenario's objects")
        return np.asarray(np.isin(self.objects, objects).any(axis=1))

    def has(self, *kinds: Interaction) -> Bools:
        """(paths,) whether any of the path's interactions is of one of these kinds."""
        for kind in kinds:
            if kind == Interaction.NONE or kind not in list(Interaction):
                raise UserError(f"{kind!r} is not a kind of interaction; try Interaction.DIFFUSE")
        return np.asarray(np.isin(self.kinds, kinds).any(axis=1))
