"""The coherent echoes that rays would miss: glints, panels, corners, edges and points."""

from collections.abc import Callable, Sequence

import numpy as np

from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.device.kernels import upload
from radar_sim_ros.propagation.device.lockstep import Steps, together
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.fluctuation import Fluctuation
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.clusters import Runs
from radar_sim_ros.propagation.geometry.point_sets import PointSet
from radar_sim_ros.propagation.geometry.world import Instant, Snapshot
from radar_sim_ros.propagation.legs import SolverContext
from radar_sim_ros.propagation.optics.candidates import DIFFRACTING, PHYSICAL, find_candidates
from radar_sim_ros.propagation.optics.corners import corner_echoes
from radar_sim_ros.propagation.optics.points import PointTable, point_table
from radar_sim_ros.propagation.optics.routes import PAIRS, Reflectors
from radar_sim_ros.propagation.optics.single_bounces import single_bounces
from radar_sim_ros.propagation.settings import SolverSettings


class Optics:
    """The mechanisms and routes that one radar's settings allow."""

    def __init__(self, settings: SolverSettings, fluctuation: Fluctuation) -> None:
        traced, self._fluctuation = settings.method == "rays", fluctuation
        self.physical = traced and settings.physical_optics
        diffracting = traced and settings.diffraction
        self._needs_faces = self.physical or diffracting
        bounces = settings.max_depth - 1 if settings.specular and traced else 0
        self.routes = [n for n, pair in enumerate(PAIRS) if np.count_nonzero(pair) <= bounces]
        """The indices of the `PAIRS` of reflections, out and back, that the depth allows."""
        bits = sum(1 << route for route in self.routes) | PHYSICAL * self.physical
        self._switches = upload(bits | DIFFRACTING * diffracting, mi.UInt32)
        self._rotor_switches = upload(bits, mi.UInt32)
        self._points = PointSet.joined([])
        self._table = self._no_points = point_table(self._points, fluctuation, Instant())

    def echoes(
        self, context: SolverContext, snapshot: Snapshot, get_reflectors: Callable[[], Reflectors]
    ) -> Steps[list[Echoes]]:
        runs, points = snapshot.faces_in_reach, self._point_table(snapshot)
        has_faces = self._needs_faces and len(runs.rows) > 0
        if not (has_faces or points.length):
            return []
        caster, reflectors, switches = snapshot.caster, get_reflectors(), self._switches
        candidates = find_candidates(context, runs, reflectors, switches) if has_faces else None
        stages = [single_bounces(context, caster, candidates, reflectors, points, switches)]
        if candidates and self.physical:
            stages.append(corner_echoes(context, caster, candidates, reflectors))
        return (yield from all_echoes(stages))

    def rotor_echoes(
        self, context: SolverContext, caster: Caster, runs: Runs, reflectors: Reflectors
    ) -> Steps[list[Echoes]]:
        """Return only the glints and panels of these faces."""
        switches = self._rotor_switches
        candidates = find_candidates(context, runs, reflectors, switches)
        return single_bounces(context, caster, candidates, reflectors, self._no_points, switches)

    def _point_table(self, snapshot: Snapshot) -> PointTable:
        """Return the last trace's table, unless the points have changed or they fluctuate."""
        points = snapshot.points
        if points is not self._points or points.rows["swerling"].any():
            own = points if self.physical else points.stated()
            self._table = point_table(own, self._fluctuation, snapshot.instant)
            self._points = points
        return self._table


def all_echoes(stages: Sequence[Steps[list[Echoes]]]) -> Steps[list[Echoes]]:
    parts = yield from together(*stages)
    return [echoes for part in parts for echoes in part]
