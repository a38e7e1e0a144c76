"""The main loop of shooting and bouncing rays.

It waits for the device twice a bounce. All the work between two waits is one recorded call, because
the host's time goes by the number of calls, however many kernels each one launches.
"""

from collections.abc import Callable
from dataclasses import replace

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import blank, join, kernel, take, width
from radar_sim_ros.propagation.device.lanes import Counts, Room, Sources, listed, room_for
from radar_sim_ros.propagation.device.lockstep import Steps
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.fields import Antenna
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import SolverContext
from radar_sim_ros.propagation.optics.routes import Reflectors
from radar_sim_ros.propagation.sbr.body_samples import SamplePlan, body_samples, plan_bodies
from radar_sim_ros.propagation.sbr.bounce import RayHits
from radar_sim_ros.propagation.sbr.casts import (
    Arrivals,
    cast_aimed,
    cast_lattice,
    cast_onward,
    record_hits,
    shares_to_cast,
)
from radar_sim_ros.propagation.sbr.diffuse import diffuse_echoes
from radar_sim_ros.propagation.sbr.image_method import mirror_echoes
from radar_sim_ros.propagation.sbr.lattice import Lattice, PrimaryRays, Probes
from radar_sim_ros.propagation.sbr.outcomes import Outcomes, Rules, Tables, outcomes_of, tables_for
from radar_sim_ros.propagation.sbr.via_reflectors import RoutedSamples, cast_via, plan_routes
from radar_sim_ros.propagation.settings import SolverSettings

HITS, CELLS, CHAINS, ONWARD, ROUTED = 1, 3, 2, 5, 7
"""The remainder of each list's width. That of the chains of mirrors must be even."""

Casts = tuple[Arrivals, ...]
Judged = tuple[RayHits, Outcomes]
Routed = tuple[RoutedSamples, Room, int]
"""The rays that go by way of reflectors, and their number of reflections."""


class RaySearch:
    """Finds the specular and diffuse echoes of one radar."""

    def __init__(
        self,
        settings: SolverSettings,
        fov_deg: tuple[float, float],
        antenna: Antenna,
        seed: mi.UInt64,
    ) -> None:
        self._fov_deg, self._lattice = fov_deg, Lattice(fov_deg, settings.rays, antenna)
        self._probes = self._lattice.probes()
        self._rules = Rules(seed, settings.specular, settings.diffuse, settings.max_depth)

    def echoes(
        self, context: SolverContext, snapshot: Snapshot, get_reflectors: Callable[[], Reflectors]
    ) -> Steps[list[Echoes]]:
        """Bounce the rays up to `max_depth` times.

        Rays of different batches may find the same echo. The hits of the earlier batches are
        therefore kept, and the echoes are computed once, with the last batch.
        """
        rules, plan = self._rules, plan_bodies(snapshot, self._fov_deg)
        is_routed = plan and rules.specular and rules.diffuse and rules.max_depth > 1
        shared = context, snapshot.caster, rules, get_reflectors() if is_routed else None
        unaimed = snapshot.moving_unaimed
        in_view = len(unaimed) and snapshot.boxes.may_be_in_view(unaimed, self._fov_deg).any()
        launch = self._probes, not in_view
        deferred: list[list[RayHits]] = [[] for _ in range(rules.max_depth)]
        for batch in self._lattice.earlier_batches():
            yield from _defer(shared, *_launch(*shared, batch, *launch, None)[:2], deferred)

        casts, contacts, routes = _launch(*shared, self._lattice.last_batch, *launch, plan)
        lists = [(counts, ROUTED) for _, counts in routes]
        room, *routed_rooms = yield from room_for((contacts, HITS), *lists)
        routed = {n + 1: (routes[n][0], own, n + 1) for n, own in enumerate(routed_rooms) if own}
        found: list[Echoes] = []
        for bounce in range(1, rules.max_depth + 1):
            judged = cells = onward = None
            if (earlier := deferred.pop(0)) or room:
                judged, counts = _judge(shared, casts, room, earlier)
                lists = list(zip(counts, (CELLS, CHAINS, ONWARD), strict=True))
                cells, chains, onward = yield from room_for(*lists)
                if chains:
                    found.append(mirror_echoes(context, snapshot.caster, judged[0], chains))
            room = None
            if cells or onward or bounce in routed:
                echoes, casts, contacts = _leave(*shared, judged, cells, onward, routed.get(bounce))
                found += echoes
                if casts:
                    (room,) = yield from room_for((contacts, HITS))
        return found


Shared = tuple[SolverContext, Caster, Rules, Reflectors | None]
"""The first arguments of this module's kernels."""


def _judge(
    shared: Shared, casts: Casts, room: Room | None, earlier: list[RayHits]
) -> tuple[Judged, tuple[Sources, ...]]:
    """Judge the contacts of these casts together with the hits of earlier batches."""
    if room and not earlier:
        return _meet(*shared, casts, room, tables_for(len(room[1])), False)
    context, caster, rules, reflectors = shared
    hits = join(*earlier)
    if room:  # These are by far the most, so they are copied only once.
        hits = join(hits, _record(context, reflectors, casts, room))
    size = width(hits)
    return _meet_joined(context, caster, rules, hits, blank(mi.UInt32, 0, size), tables_for(size))


def _defer(
    shared: Shared, casts: Casts, contacts: Sources, deferred: list[list[RayHits]]
) -> Steps[None]:
    """Add, for each bounce, a batch's one hit for each cell and each chain of mirrors."""
    for kept in deferred:
        (room,) = yield from room_for((contacts, HITS))
        if not room:
            return
        judged, (leaders, _, rays) = _meet(*shared, casts, room, tables_for(len(room[1])), True)
        room, onward = yield from room_for((leaders, CELLS), (rays, ONWARD))
        if room:
            kept.append(_leaders(*judged, room))
        if not onward:
            return
        _, casts, contacts = _leave(*shared, judged, None, onward, None)


@kernel
def _launch(
    context: SolverContext,
    caster: Caster,
    rules: Rules,
    reflectors: Reflectors | None,
    batch: PrimaryRays,
    probes: Probes,
    all_moving_aimed_at: bool,
    plan: SamplePlan | None,
) -> tuple[Casts, Sources, tuple[tuple[RoutedSamples, Sources], ...]]:
    """Cast the primary rays. Also return the samples and counts for each number of reflections."""
    shares = shares_to_cast(context, caster, probes, batch.solid_angle)
    casts: Casts = (cast_lattice(context, caster, batch, shares, all_moving_aimed_at),)
    dr.eval(casts)
    routes: tuple[tuple[RoutedSamples, tuple[mi.UInt32, ...]], ...] = ()
    if plan:
        dr.eval(samples := body_samples(context, plan, True))
        aimed, sight = cast_aimed(context, caster, samples)
        if reflectors:
            routes = plan_routes(context, reflectors, samples, sight, rules.max_depth - 1)
        dr.eval(casts := (aimed, *casts), routes)
    routed = tuple((own, tuple(map(Counts.of, counts))) for own, counts in routes)
    return casts, _contacts(casts), routed


@kernel
def _meet(
    context: SolverContext,
    caster: Caster,
    rules: Rules,
    reflectors: Reflectors | None,
    casts: Casts,
    room: Room,
    tables: Tables,
    deferred: bool,
) -> tuple[Judged, tuple[Sources, ...]]:
    """Record the casts' contacts, and decide what becomes of them."""
    (lanes,) = listed(room)
    assert lanes
    hits = record_hits(context, casts, lanes, reflectors)
    outcomes, counts = outcomes_of(context, caster, hits, lanes.total, tables, rules, deferred)
    return (hits, outcomes), counts


@kernel
def _leave(
    context: SolverContext,
    caster: Caster,
    rules: Rules,
    reflectors: Reflectors | None,
    judged: Judged | None,
    cell_room: Room | None,
    onward_room: Room | None,
    routed: Routed | None,
) -> tuple[tuple[Echoes, ...], Casts, Sources]:
    """Return the diffuse echoes of the hits, and cast the rays that come to the next ones."""
    cells, onward, via = listed(cell_room, onward_room, routed and routed[1])
    echoes: tuple[Echoes, ...] = ()
    casts: Casts = ()
    if judged and cells:
        dr.eval(echoes := diffuse_echoes(context, *judged, cells, rules))
    if judged and onward:
        hits, weight = judged[0], judged[1].weight
        casts += (cast_onward(context, caster, hits, weight, onward, reflectors, rules.seed),)
        dr.eval(casts)
    if reflectors and routed and via:
        casts += (cast_via(context, caster, reflectors, routed[0], via, routed[2]),)
        dr.eval(casts)
    return tuple(own.summed() for own in echoes), casts, _contacts(casts)


def _contacts(casts: Casts) -> Sources:
    return tuple(Counts.of(cast.contacts) for cast in casts)


@kernel
def _leaders(hits: RayHits, outcomes: Outcomes, room: Room) -> RayHits:
    """Return the deferred hits that stand for others. Their reflections have been cast."""
    (lanes,) = listed(room)
    assert lanes
    hits, weight = take((hits, outcomes.weight), lanes.parent)
    weight, reflected = weight & lanes.used, hits.reflected & lanes.used
    return replace(hits, diffuse_weight=weight, reflected=reflected, reflects=mi.Bool(False))


@kernel
def _record(
    context: SolverContext, reflectors: Reflectors | None, casts: Casts, room: Room
) -> RayHits:
    (lanes,) = listed(room)
    assert lanes
    return record_hits(context, casts, lanes, reflectors)


@kernel
def _meet_joined(
    context: SolverContext,
    caster: Caster,
    rules: Rules,
    hits: RayHits,
    count: mi.UInt32,
    tables: Tables,
) -> tuple[Judged, tuple[Sources, ...]]:
    size = dr.gather(mi.UInt32, count, mi.UInt32(0))
    outcomes, counts = outcomes_of(context, caster, hits, size, tables, rules, False)
    return (hits, outcomes), counts
