"""Make `Paths` of a trace's echoes, with the weather's loss and the covers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.cover_waves import CoverWaves
from radar_sim_ros.propagation.crossings import Crossings
from radar_sim_ros.propagation.device.kernels import kernel, unpadded, upload
from radar_sim_ros.propagation.device.lockstep import done, run, together
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.fields import ComplexPattern
from radar_sim_ros.propagation.path_tables import PathTables, joined
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.propagation.traced_paths import TracedPaths
from radar_sim_ros.sensor.pattern import Pattern


class Finisher:
    def __init__(
        self,
        loss_db_km: float,
        pattern: Pattern,
        fov_deg: tuple[float, float],
        covers: CoverWaves | None,
    ) -> None:
        self._loss, self._no_loss = (
            upload(db_km * np.log(10) / 20e3, mi.Float) for db_km in (loss_db_km, 0)
        )
        self._covers, self._has_phase = covers, pattern.has_phase
        # The other kernels use only the pattern's gain, as few patterns have a phase.
        self._pattern = ComplexPattern.of(pattern, fov_deg) if covers or self._has_phase else None
        self._near_echoes: tuple[Echoes, ...] = ()
        if covers and self._pattern:
            self._near_echoes = _near_echoes(covers, self._pattern, self._has_phase)

    def paths(
        self, found: Sequence[Echoes], crossings: Crossings | None, near_echoes: bool = False
    ) -> Paths:
        stages = joined(found, self._loss), crossings.rows_used() if crossings else done(1)
        (tables, count, depth), rows = run(together(*stages))
        if self._pattern:
            parts = self._near_echoes if near_echoes else ()
            if count:
                tables.delay = unpadded(tables.delay, count)
                parts = (
                    _changed(tables, depth, self._covers, self._pattern, self._has_phase) + parts
                )
            tables, count, depth = run(joined(parts, self._no_loss))
        return Paths.read_from(TracedPaths(tables, count, depth, crossings if rows > 1 else None))


@kernel
def _changed(
    tables: PathTables,
    depth: int,
    covers: CoverWaves | None,
    pattern: ComplexPattern,
    has_phase: bool,
) -> tuple[Echoes, ...]:
    """Apply the covers, and the phase of the antennas' pattern."""
    echoes = tables.echoes(depth)
    parts = covers.applied_to(echoes, pattern) if covers else [echoes.kept()]
    return tuple(_with_phase(part, pattern if has_phase else None) for part in parts)


@kernel
def _near_echoes(
    covers: CoverWaves, pattern: ComplexPattern, has_phase: bool
) -> tuple[Echoes, ...]:
    parts = (covers.near_echo(number, pattern) for number in range(len(covers.stacks)))
    return tuple(_with_phase(part, pattern if has_phase else None) for part in parts)


def _with_phase(echoes: Echoes, pattern: ComplexPattern | None) -> Echoes:
    if not pattern:
        return echoes
    phase = pattern.phasor(echoes.departure) * pattern.phasor(echoes.arrival)
    return replace(echoes, amplitude=echoes.amplitude * phase)
