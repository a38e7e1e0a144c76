"""Trace the echoes of rotors at many instants, without tracing the rest of the scene again.

A copy of each rotor for every instant is appended to the table of links, so that the kernels take
all instants at once. The copies' echoes are those that scatter once, directly or by way of a large
reflector. They replace the same echoes of the main trace, which keeps all others.
"""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    expand,
    hash_combine,
    kernel,
    padded,
    struct,
    table,
    take,
    uniform,
    upload,
    upload_indices,
)
from radar_sim_ros.propagation.device.lockstep import Steps, run
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.clusters import Runs
from radar_sim_ros.propagation.geometry.device_scene import LinkTable
from radar_sim_ros.propagation.geometry.extra_casters import RotorCaster
from radar_sim_ros.propagation.geometry.rotors import Rotors
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import DIFFUSE, OPTICS, PathVertex, SolverContext
from radar_sim_ros.propagation.optics.echoes import Optics, all_echoes
from radar_sim_ros.propagation.optics.glints import MAX_PHASE_DRIFT
from radar_sim_ros.propagation.optics.hash_table import HashTable, leaders
from radar_sim_ros.propagation.optics.repeats import Repeats, Width, repeated
from radar_sim_ros.propagation.optics.routes import (
    PAIRS,
    Reflectors,
    RoundTripRoute,
    Targets,
    cast_routes,
)
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.propagation.sbr.body_samples import (
    BodySamples,
    body_samples,
    lanes_for,
    plan_links,
)
from radar_sim_ros.propagation.sbr.scatterers import Cell, find_cell, scatterer
from radar_sim_ros.sensor import Sensor

TAG = 2**20
"""A rotor's `LinkTable.owner` is its object's index plus a multiple of this, from which its paths
are recognised. The multiple is 1 in the main trace, and 2 plus its instant for a copy."""
MAX_INSTANTS, MAX_LANES = 2**10, 2**19
"""The most instants, and the most faces or samples, that are traced at once."""
MAX_SAMPLES = 2048
"""The most points at which a rotor's diffuse scattering is sampled."""


def with_rotors_tagged(snapshot: Snapshot) -> Snapshot:
    """Mark the rotors, for `without_rotor_echoes`."""
    links = snapshot.scene.links
    owner = links.owner.numpy().copy()
    for rotors in snapshot.rotors:
        owner[rotors.slots] += TAG
    links = replace(links, owner=upload(owner, mi.UInt32))
    return replace(snapshot, scene=replace(snapshot.scene, links=links))


def without_rotor_echoes(paths: Paths) -> Paths:
    """Drop the main trace's paths that `RotorTracer` replaces, and remove the tags."""
    tagged = paths.objects >= TAG
    rows = np.flatnonzero(tagged.any(axis=1))
    met, on_rotor = paths[rows], tagged[rows]
    scatters = on_rotor & np.isin(met.kinds, (DIFFUSE, OPTICS))
    replaced = scatters.any(axis=1) & (met.scatters.sum(axis=1) == 1)
    paths.objects[rows] -= TAG * on_rotor
    return paths.without(rows[replaced])


class RotorTracer:
    """Traces the copies of rotors for one radar."""

    def __init__(self, sensor: Sensor, chirps: int, diffuse: bool, seed: mi.UInt64) -> None:
        """`chirps` is the number that one trace serves."""
        self._period, self._wavelength = sensor.chirp_period, sensor.waveform.wavelength
        self._chirps, self._diffuse, self._seed = chirps, diffuse, seed

    def trace(
        self,
        context: SolverContext,
        snapshot: Snapshot,
        optics: Optics,
        reflectors: Reflectors,
        to_paths: Callable[[list[Echoes]], Paths],
    ) -> Iterator[Paths]:
        """Yield brief paths."""
        used = np.append(True, reflectors.plane.numpy()[7::4] > 0)
        routes = [route for route in optics.routes if used[PAIRS[route][0]]]
        aimed = snapshot.aimed_rays
        samples = np.where(aimed > 0, np.minimum(aimed, MAX_SAMPLES), MAX_SAMPLES)

        def at(rotors: Rotors, spans: Floats) -> Paths:
            links, originals = _with_copies(snapshot, rotors, spans.mean(axis=1))
            half_span = upload(np.ptp(spans[0]) / 2, mi.Float)
            posed = replace(context, scene=replace(context.scene, links=links), half_span=half_span)
            caster = RotorCaster.of(snapshot.without_rotors, rotors, links, len(samples))
            copies, stages = np.arange(len(samples), len(originals)), []
            if optics.physical:
                first, end = snapshot.face_spans[originals[copies]].T
                runs = Runs.of(end - first, first, [], len(samples))
                stages.append(optics.rotor_echoes(posed, caster, runs, reflectors))
            if self._diffuse:
                slots = np.tile(copies, len(routes))
                own, counts = originals[slots], samples[originals[slots]]
                lanes = lanes_for(counts)
                plan = plan_links(slots, snapshot.face_spans[own], counts, counts, lanes)
                points = _Samples(
                    body_samples(posed, plan, False),
                    upload_indices(np.repeat(routes, len(copies)).repeat(lanes)),
                    upload_indices(own.repeat(lanes)),
                )
                stages.append(_diffuse_echoes(posed, caster, points, reflectors, self._seed))
            paths = to_paths(run(all_echoes(stages)))
            instant = paths.objects.max(axis=1) // TAG - 2
            paths.objects[paths.objects >= TAG] %= TAG
            return replace(paths, span=spans[instant])

        for rotors in snapshot.rotors:
            edges = self._edges(rotors.tip_speed)
            spans = np.column_stack([edges[:-1], edges[1:]])
            face_count = np.diff(snapshot.face_spans[rotors.slots]).sum()
            lanes = max(face_count, samples[rotors.slots].sum() * len(routes))
            batch = int(np.clip(MAX_LANES // lanes, 1, MAX_INSTANTS))
            for start in range(0, len(spans), batch):
                yield at(rotors, spans[start : start + batch])

    def _edges(self, tip_speed: float) -> Floats:
        """Return the times that divide the trace's chirps into spans of a whole number of them.

        Within a span, the phases of two tips drift apart by no more than physical optics allows.
        """
        drift_per_chirp = 4 * np.pi / self._wavelength * tip_speed * self._period
        step = max(int(2 * MAX_PHASE_DRIFT / drift_per_chirp), 1)
        chirps = np.append(np.arange(0, self._chirps, step), self._chirps)
        return np.asarray((chirps - self._chirps / 2) * self._period)


def _with_copies(snapshot: Snapshot, rotors: Rotors, times: Floats) -> tuple[LinkTable, Ints]:
    """Return the table with a copy of each rotor at each time, and every row's original slot."""
    links, count = snapshot.scene.links, len(snapshot.face_spans)
    instant, rotor = expand(np.full(len(times), len(rotors.slots)))
    rows, columns = np.append(np.arange(count), rotors.slots[rotor]), {}
    for field in fields(links):
        values = getattr(links, field.name).numpy()
        columns[field.name] = values[:-4].reshape(count, -1)[rows]
    poses = padded(rotors.poses_at(times)).reshape(len(rotor), -1)
    columns["pose"][count:], columns["twist"][count:] = poses[:, :16], poses[:, 16:]
    columns["owner"] %= TAG
    columns["owner"][count:, 0] += (TAG * (2 + instant)).astype(np.uint32)
    tables = {name: table(values, type(getattr(links, name))) for name, values in columns.items()}
    return LinkTable(**tables), rows


@struct
class _Samples:
    """Points spread evenly over each copy, once for each route."""

    points: BodySamples
    pair: mi.UInt32
    original: mi.UInt32
    """The slot of the rotor itself, whose scatterers the copy has."""


@struct
class _Shares:
    """The lit samples."""

    sample: mi.UInt32
    cell: Cell
    row: mi.UInt32
    """That of its cell, copy and route in the `HashTable`."""
    counted: mi.Bool


def _diffuse_echoes(
    context: SolverContext,
    caster: Caster,
    samples: _Samples,
    reflectors: Reflectors,
    seed: mi.UInt64,
) -> Steps[list[Echoes]]:
    """Give the power that each lit sample intercepts to its cell's scatterer, as a ray does."""
    route, lit = cast_routes(context, caster, reflectors, _targets(context, samples, reflectors))
    if not (lanes := (yield from repeated(lit))):
        return []
    cells = HashTable.blank(len(lanes), 2)
    shares = _shares(context, samples, route, lanes, cells)
    if not (
        lanes := (yield from repeated(leaders(cells, shares.row, shares.counted), Width.ECHOES))
    ):
        return []
    return [_scatter(context, samples, route, shares, cells, lanes, seed)]


@kernel
def _targets(context: SolverContext, samples: _Samples, reflectors: Reflectors) -> Targets:
    """Cast to the samples that are rough, and have both legs on their outer side."""
    route, facet = reflectors.route(samples.pair), context.scene.facet(samples.points.location)
    out, back = (mi.Vector3f(facet.point - source) for source in route.sources(context))
    normal = mi.Vector3f(facet.normal)
    wanted = (dr.dot(out, normal) * dr.dot(back, normal) > 0) & (
        context.slabs.scattering(facet.material) > 0
    )
    wanted &= ~context.scene.is_inner(samples.points.location, normal, out)
    return Targets.of(samples.pair, samples.points.location, wanted)


@kernel
def _shares(
    context: SolverContext,
    samples: _Samples,
    route: RoundTripRoute,
    lanes: Repeats,
    cells: HashTable,
) -> _Shares:
    """Add each lit sample's solid angle to that of its cell, copy and route."""
    parent, _, used = lanes.find()
    samples, route = take((samples, route), parent)
    facet = context.scene.facet(samples.points.location)
    offset = mi.Vector3f(facet.point - route.sources(context)[0])
    seen_area = dr.abs(dr.dot(samples.points.area, dr.normalize(offset)))
    solid_angle = seen_area / dr.squared_norm(offset)
    original = replace(samples.points.location, slot=samples.original)
    cell = find_cell(context.scene, original, facet, solid_angle, context.range_bin)
    key = hash_combine(cell.key(samples.points.location.slot), samples.pair)
    counted = used & (solid_angle > 0)
    row, _ = cells.enter(key, counted)
    cells.add_finely(row, 0, solid_angle, counted)
    cells.compete(row, lanes.lane, counted)
    return _Shares(parent, cell, row, counted)


@kernel
def _scatter(
    context: SolverContext,
    samples: _Samples,
    route: RoundTripRoute,
    shares: _Shares,
    cells: HashTable,
    lanes: Repeats,
    seed: mi.UInt64,
) -> Echoes:
    parent, _, used = lanes.find()
    shares = take(shares, parent)
    samples, route = take((samples, route), shares.sample)
    cell, solid_angle = shares.cell, cells.fine_total(shares.row, 0)
    location, key = scatterer(context.scene, samples.original, cell, seed)
    facet = context.scene.facet(replace(location, slot=samples.points.location.slot))
    out, back = route.legs(context, facet.point)
    normal = facet.facing(out.direction)
    response = context.slabs.interact(facet.material, out.field, out.direction, normal)
    strength = dr.exp(mi.Complex2f(0, dr.two_pi * uniform(key))) * dr.sqrt(solid_angle)
    coupling = strength / mi.Float(back.length) * response.diffuse(-back.direction).dot(back.field)
    vertex = PathVertex(mi.UInt32(DIFFUSE), facet.owner, mi.Vector3f(facet.point))
    echoes = Echoes.at(context, out, vertex, facet.velocity_at(facet.point), back, coupling)
    return echoes.kept(used, route.asymmetric)
