"""The main loop of shooting and bouncing rays. It waits for the device twice a bounce."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.device.kernels import join, take_frozen
from radar_sim_ros.propagation.device.lockstep import Steps, done, expand, merge, select, together
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import SolverContext
from radar_sim_ros.propagation.optics.routes import Reflectors
from radar_sim_ros.propagation.sbr.bounce import RayHits
from radar_sim_ros.propagation.sbr.casts import (
    Arrivals,
    cast_aimed,
    cast_lattice,
    cast_onward,
    record_hits,
)
from radar_sim_ros.propagation.sbr.diffuse import diffuse_echoes
from radar_sim_ros.propagation.sbr.image_method import mirror_echoes
from radar_sim_ros.propagation.sbr.launch import Lattice, body_samples
from radar_sim_ros.propagation.sbr.outcomes import Outcomes, outcomes_of
from radar_sim_ros.propagation.sbr.via_reflectors import RoutedRays, cast_via, routed_rays
from radar_sim_ros.propagation.settings import SolverSettings


@dataclass(frozen=True, eq=False)
class RaySearch:
    """Finds the specular and diffuse echoes of one trace."""

    context: SolverContext
    snapshot: Snapshot
    lattice: Lattice
    settings: SolverSettings
    seed: mi.UInt64

    def echoes(self, get_reflectors: Callable[[], Reflectors]) -> Steps[list[Echoes]]:
        """Bounce the rays up to `max_depth` times.

        Rays of different batches may find the same echo. The hits of the earlier batches are
        therefore kept, and the echoes are computed once, with the last batch.
        """
        context, caster, depth = self.context, self.snapshot.caster, self.settings.max_depth
        samples, settings = body_samples(context, self.snapshot), self.settings
        is_routed = samples and settings.specular and settings.diffuse and depth > 1
        reflectors = get_reflectors() if is_routed else None
        deferred = yield from self._earlier_hits(reflectors)

        casts: list[Arrivals] = [cast_lattice(context, self.snapshot, self.lattice.last_batch)]
        planning: Steps[dict[int, RoutedRays]] = done({})
        if samples:
            aimed, sight = cast_aimed(context, caster, samples)
            casts.insert(0, aimed)
            if reflectors:
                planning = routed_rays(context, reflectors, samples, sight, depth - 1)
        hits, routed = yield from together(self._hits(casts, None), planning)

        found: list[Echoes] = []
        for bounce in range(1, depth + 1):
            casts = []
            if parts := [part for part in (*deferred.pop(0), hits) if part]:
                echoes, casts = yield from self._bounce(join(*parts), reflectors)
                found += echoes
            if reflectors and samples and (rays := routed.get(bounce)):
                casts.append(cast_via(context, caster, reflectors, samples, rays, bounce))
            hits = yield from self._hits(casts, reflectors)
        return found

    def _bounce(
        self, hits: RayHits, reflectors: Reflectors | None
    ) -> Steps[tuple[list[Echoes], list[Arrivals]]]:
        """Return the echoes that end at these hits, and the cast of the rays that go on."""
        context, caster = self.context, self.snapshot.caster
        outcomes = outcomes_of(context, caster, hits, self.settings, self.seed)
        cells, (chains, retry), casts = yield from together(
            select(outcomes.echoes),
            expand(outcomes.mirror_casts),
            self._onward(hits, outcomes, reflectors),
        )
        found = mirror_echoes(context, caster, hits, chains, retry) if len(chains) else []
        if len(cells):
            found += diffuse_echoes(context, hits, outcomes, cells, self.seed, self.settings)
        return found, casts

    def _onward(
        self, hits: RayHits, outcomes: Outcomes, reflectors: Reflectors | None
    ) -> Steps[list[Arrivals]]:
        if not outcomes.onward or not (rays := (yield from merge(*outcomes.onward))):
            return []
        context, caster = self.context, self.snapshot.caster
        return [cast_onward(context, caster, hits, outcomes.weight, rays, reflectors, self.seed)]

    def _hits(
        self, casts: Sequence[Arrivals], reflectors: Reflectors | None
    ) -> Steps[RayHits | None]:
        if not casts or not (contacts := (yield from merge(*(cast.contacts for cast in casts)))):
            return None
        return record_hits(self.context, tuple(casts), contacts, reflectors)

    def _earlier_hits(self, reflectors: Reflectors | None) -> Steps[list[list[RayHits]]]:
        """Return, for each bounce, a batch's one hit for each cell and each chain of mirrors."""
        context, caster = self.context, self.snapshot.caster
        deferred: list[list[RayHits]] = [[] for _ in range(self.settings.max_depth)]
        for launch in self.lattice.earlier_batches():
            casts = [cast_lattice(context, self.snapshot, launch)]
            for kept in deferred:
                if not (hits := (yield from self._hits(casts, reflectors))):
                    break
                outcomes = outcomes_of(context, caster, hits, self.settings, self.seed, True)
                lanes, casts = yield from together(
                    select(outcomes.echoes), self._onward(hits, outcomes, reflectors)
                )
                if len(lanes):
                    # Their reflections have been cast, so they must not be again.
                    merged = replace(hits, diffuse_weight=outcomes.weight, reflects=mi.Bool(False))
                    kept.append(take_frozen(merged, lanes))
        return deferred
