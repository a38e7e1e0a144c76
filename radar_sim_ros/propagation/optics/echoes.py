"""The coherent echoes that rays would miss: glints, panels, corners, edges and points."""

from collections.abc import Callable, Sequence

import numpy as np

from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.device.kernels import upload
from radar_sim_ros.propagation.device.lockstep import Steps, together
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.fluctuation import Fluctuation
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.point_sets import PointSet
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import SolverContext
from radar_sim_ros.propagation.optics.candidates import CandidateFaces, find_candidates
from radar_sim_ros.propagation.optics.corners import corner_echoes
from radar_sim_ros.propagation.optics.diffraction import edge_echoes
from radar_sim_ros.propagation.optics.glints import glints
from radar_sim_ros.propagation.optics.panels import panel_echoes
from radar_sim_ros.propagation.optics.points import PointTable, point_echoes, point_table
from radar_sim_ros.propagation.optics.routes import PAIRS, Reflectors
from radar_sim_ros.propagation.settings import SolverSettings

Stage = Callable[[SolverContext, Caster, CandidateFaces, Reflectors], Steps[list[Echoes]]]


class Optics:
    """The mechanisms and routes that one radar's settings allow."""

    def __init__(self, settings: SolverSettings, fluctuation: Fluctuation) -> None:
        traced, self._fluctuation = settings.method == "rays", fluctuation
        self._physical = traced and settings.physical_optics
        self.single_bounces: list[Stage] = [glints, panel_echoes] if self._physical else []
        self._stages = list(self.single_bounces)
        if self._physical:
            self._stages.append(corner_echoes)
        if traced and settings.diffraction:
            self._stages.append(edge_echoes)
        bounces = settings.max_depth - 1 if settings.specular and traced else 0
        self.routes = [n for n, pair in enumerate(PAIRS) if np.count_nonzero(pair) <= bounces]
        """The indices of the `PAIRS` of reflections, out and back, that the depth allows."""
        self.route_bits = upload(sum(1 << route for route in self.routes), mi.UInt32)
        self._points: PointSet | None = None
        self._table: tuple[PointTable, int] | None = None

    def echoes(
        self, context: SolverContext, snapshot: Snapshot, get_reflectors: Callable[[], Reflectors]
    ) -> Steps[list[Echoes]]:
        caster, runs, running = snapshot.caster, snapshot.faces_in_reach, []
        if self._stages and len(runs.slot):
            reflectors = get_reflectors()
            faces = find_candidates(context, runs, reflectors, self.route_bits)
            running += [stage(context, caster, faces, reflectors) for stage in self._stages]
        if rows := self._point_table(snapshot):
            running.append(point_echoes(context, caster, *rows, get_reflectors(), self.route_bits))
        return (yield from all_echoes(running))

    def _point_table(self, snapshot: Snapshot) -> tuple[PointTable, int] | None:
        """Return the last trace's table, unless the points have changed or they fluctuate."""
        points = snapshot.points
        if points is not self._points or points.rows["swerling"].any():
            own = points if self._physical else points.stated()
            table = point_table(own, self._fluctuation, snapshot.instant) if len(own.rows) else None
            self._points, self._table = points, table
        return self._table


def all_echoes(stages: Sequence[Steps[list[Echoes]]]) -> Steps[list[Echoes]]:
    parts = yield from together(*stages)
    return [echoes for part in parts for echoes in part]
