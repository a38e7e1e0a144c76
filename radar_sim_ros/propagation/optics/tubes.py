"""Ray tubes that bounce within a body, and the physical-optics echo of each.

Seen from its apex, a corner is two apertures: its mouth, and as far behind the apex, the mouth's
image. Rays that diverge from a near radar would be cut off by the second alone, and would give the
waves from the two rims different phases, which by reciprocity are equal. So the tubes run parallel,
and each radiates from where it crosses the plane of the apex.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import when
from radar_sim_ros.propagation.device.kernels import choose, hash_combine, struct
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster, Segment
from radar_sim_ros.propagation.geometry.device_scene import Facet, SurfacePoint
from radar_sim_ros.propagation.legs import (
    NONE,
    OPTICS,
    SPECULAR,
    Chain,
    PathVertex,
    SolverContext,
    SurfaceInteraction,
    images,
    is_room_corner,
    offset_from_surface,
    trace_leg,
)
from radar_sim_ros.propagation.optics.candidates import MATT_SCATTERING, taper
from radar_sim_ros.propagation.optics.pieces import Pieces, area_of, corner_weights, radiation

RETURN_ANGLE = np.radians(15.0).item()
"""A tube radiates if it leaves within this angle of the receiver, and fully within half of it."""
PARALLEL_RETURN_ANGLE = np.radians(60.0).item()
"""The same for parallel tubes, so that the rim of a near corner counts in full."""
PARALLEL_DISTANCE = 1e4
"""Parallel tubes come from this many times the radar's distance."""
RETROREFLECTION_ANGLE = np.radians(1.0).item()
"""The faces that a probe hits form a corner reflector if some ray via them returns within this
angle plus a few beam widths of the last patch."""
TUBE_REACH = 8.0
"""How far a tube is traced, in radii of the patch that it leaves."""
SAME_WAY, DIRECTLY = 1, 2
"""The ways back to the radar. Only a tube that comes by a reflector has the second."""


@struct
class Bounces:
    """The faces that tubes hit after their first. Together all count as one bounce in the depth."""

    second: SurfacePoint
    third: SurfacePoint
    returns: mi.UInt32
    """`SAME_WAY` and `DIRECTLY` for its second face, and two bits higher for its third."""

    @property
    def count(self) -> mi.UInt32:
        """The number of faces from which the tube returns."""
        return mi.UInt32(self.returns & 3 > 0) + mi.UInt32(self.returns > 3)

    def face(self, number: mi.UInt32) -> tuple[mi.Bool, mi.UInt32]:
        """Return whether one of the `count` faces is the third, and the ways back from it."""
        three = (number > 0) | (self.returns & 3 == 0)
        return three, dr.select(three, self.returns >> 2, self.returns & 3)


@dataclass
class Tubes:
    """Ray tubes that have just hit a face, within a kernel."""

    source: mi.Vector3d
    """The point from which they come to the first face."""
    parallel: mi.Bool
    chain: Chain
    """The route's outbound interaction, then the earlier faces."""
    location: SurfacePoint
    footprint: tuple[mi.Vector3d, ...]

    @classmethod
    def on(
        cls, context: SolverContext, pieces: Pieces, out: SurfaceInteraction, aim: mi.Vector3f
    ) -> "Tubes":
        """Return tubes that run parallel to the ray that goes to `aim`, or diverge if it is NaN."""
        footprint = tuple(context.scene.facet(location).point for location in pieces.corner_points)
        source, target = images(context, (out,), mi.Vector3d(0))[-1], mi.Vector3d(aim)
        parallel = dr.isfinite(target.x)
        source += dr.select(parallel, PARALLEL_DISTANCE * (source - target), 0)
        return cls(source, parallel, (out,), pieces.centre, footprint)

    @property
    def locations(self) -> list[SurfacePoint]:
        """The faces of the body that the tubes have hit, in order."""
        return [*(earlier.location for earlier in self.chain[1:]), self.location]

    @property
    def return_angle(self) -> mi.Float:
        return dr.select(self.parallel, mi.Float(PARALLEL_RETURN_ANGLE), mi.Float(RETURN_ANGLE))

    def moved_to(self, context: SolverContext, location: SurfacePoint) -> "Tubes":
        """Reflect the tubes, and move them to the face that they hit next."""
        (chain, image), facet = self._reflected(context), context.scene.facet(location)
        above = facet.height(image)
        footprint = (dr.lerp(image, p, above / (above - facet.height(p))) for p in self.footprint)
        return Tubes(self.source, self.parallel, chain, location, tuple(footprint))

    def after(self, context: SolverContext, bounces: Bounces, three: mi.Bool) -> "Tubes":
        """Move the tubes to their third face, or else to the second. Those have a `NONE` step."""
        second = self.moved_to(context, bounces.second)
        third = second.moved_to(context, bounces.third)
        *chain, middle = third.chain
        middle = replace(middle, kind=dr.select(three, mi.UInt32(SPECULAR), NONE))
        ends = choose(three, (third.location, third.footprint), (second.location, second.footprint))
        return Tubes(self.source, self.parallel, (*chain, middle), *ends)

    def apex(self, context: SolverContext, near: mi.Vector3d) -> mi.Vector3d:
        """Return where the three faces' planes meet, or the point nearest to `near` where two do.

        It is NaN unless they are roughly perpendicular. The tubes must come from `after`.
        """
        first, middle, last = (context.scene.facet(location) for location in self.locations)
        two = self.chain[-1].kind == NONE
        crease = dr.cross(first.normal, last.normal)
        normals = [first.normal, dr.select(two, crease, middle.normal), last.normal]
        heights = first.height(near), dr.select(two, 0, middle.height(near)), last.height(near)
        volume = dr.dot(normals[0], dr.cross(normals[1], normals[2]))
        offset = sum(h * dr.cross(normals[i - 2], normals[i - 1]) for i, h in enumerate(heights))
        return near - offset / dr.select(dr.abs(volume) > 0.9, volume, dr.nan)

    def onward(self, context: SolverContext, active: mi.Bool) -> Segment:
        facet, image = context.scene.facet(self.location), self._reflected(context)[1]
        direction = dr.normalize(mi.Vector3f(facet.point - image))
        reach = dr.select(active, TUBE_REACH * context.scene.patch(self.location, facet).radius, 0)
        origin = offset_from_surface(context, facet, mi.Vector3f(facet.point), direction)
        return Segment(origin, direction, reach)

    def _reflected(self, context: SolverContext) -> tuple[Chain, mi.Vector3d]:
        """Return the chain extended by this face, and the source's image in it."""
        chain = (*self.chain, SurfaceInteraction(self.location, mi.UInt32(SPECULAR)))
        return chain, images(context, chain[1:], self.source)[-1]


def bounce(
    context: SolverContext,
    caster: Caster,
    tubes: Tubes,
    ways: mi.UInt32,
    probing: bool,
) -> Bounces:
    """Trace the tubes to two more faces. Whether their legs are open is left for later.

    Only those with any `ways` back are traced. When `probing`, a tube returns only if it does
    so exactly that its faces form a reflector.
    """
    receiver = images(context, tubes.chain, mi.Vector3d(0))[-1]

    def meet(tubes: Tubes) -> tuple[mi.Bool, mi.UInt32]:
        """Return whether the tubes go on from their face, and the ways they return from it."""
        facet = context.scene.facet(tubes.location)
        patch = context.scene.patch(tubes.location, facet)
        # Stop at a large reflector, which routes cover, and at a patch too small to mirror it.
        mirrors = ~patch.reflector & (area_of(list(tubes.footprint)) < patch.area)
        image = facet.image(images(context, tubes.chain, mi.Vector3d(0))[-1])
        if probing:
            return mirrors, ways & (mirrors & _retroreflects(context, tubes, image, receiver))
        same_way, directly = (
            mirrors & (ways & way > 0) & (_miss_angle(image, facet.point, end) < tubes.return_angle)
            for way, end in ((SAME_WAY, receiver), (DIRECTLY, mi.Vector3d(0)))
        )
        if len(tubes.chain) == 2:
            chain = *tubes.chain, SurfaceInteraction(tubes.location, mi.UInt32(SPECULAR))
            directly &= ~when(directly, lambda: is_room_corner(context, chain))
        return mirrors, SAME_WAY * mi.UInt32(same_way) | DIRECTLY * mi.UInt32(directly)

    hit = caster.nearest(tubes.onward(context, ways > 0))

    def from_second() -> Bounces:
        second = tubes.moved_to(context, hit.location)
        mirrors, returns = meet(second)
        last = caster.nearest(second.onward(context, mirrors))
        again = when(
            dr.isfinite(last.distance), lambda: meet(second.moved_to(context, last.location))[1]
        )
        return Bounces(hit.location, last.location, returns | again << 2)

    return when(dr.isfinite(hit.distance), from_second)


def roughest(context: SolverContext, tubes: Tubes) -> mi.Float:
    """Return the greatest scattering coefficient of the faces that the tubes have hit."""
    materials = (context.scene.facet(location).material for location in tubes.locations)
    return reduce(dr.maximum, map(context.slabs.scattering, materials))


def patch_key(context: SolverContext, location: SurfacePoint) -> mi.UInt64:
    patch = dr.gather(mi.UInt32, context.scene.faces.patch, location.face)
    return hash_combine(0, location.slot, patch)


def _retroreflects(
    context: SolverContext, tubes: Tubes, image: mi.Vector3d, receiver: mi.Vector3d
) -> mi.Bool:
    """Return whether any ray from `image` via the tubes' last patch goes to the `receiver`."""
    facet = context.scene.facet(tubes.location)
    patch = context.scene.patch(tubes.location, facet)
    # At short range, only rays near the crease of a corner return to the radar. Others pass it.
    axis = dr.normalize(receiver - image)
    best = patch.nearest(image + dr.dot(mi.Vector3d(patch.centre) - image, axis) * axis)
    # A matt corner is faint, and counts only if the probe ray itself returns.
    best = dr.select(roughest(context, tubes) > MATT_SCATTERING, facet.point, mi.Vector3d(best))
    beam = dr.minimum(
        RETROREFLECTION_ANGLE + 2 * context.scene.wavelength / patch.radius, RETURN_ANGLE
    )
    in_front = facet.height(image) * facet.height(receiver) < 0
    return in_front & (_miss_angle(image, best, receiver) < beam)


def _miss_angle(image: mi.Vector3d, point: mi.Vector3d, receiver: mi.Vector3d) -> mi.Float:
    """Return the angle at `point` between the ray from `image` and the direction to `receiver`."""
    return dr.unit_angle(*(dr.normalize(mi.Vector3f(v)) for v in (point - image, receiver - point)))


def _aperture(context: SolverContext, tubes: Tubes, facet: Facet) -> list[mi.Vector3d]:
    """Return the footprint's corners. Those of parallel tubes move on to the plane of the apex."""
    direction = dr.normalize(facet.point - images(context, tubes.chain[1:], tubes.source)[-1])
    steps = [dr.dot(tubes.apex(context, point) - point, direction) for point in tubes.footprint]
    return [
        point + dr.select(tubes.parallel & dr.isfinite(step), step, 0) * direction
        for point, step in zip(tubes.footprint, steps, strict=True)
    ]


def radiate(context: SolverContext, tubes: Tubes, via_back: SurfaceInteraction) -> Echoes:
    """Return the physical-optics echo of each tube's footprint."""
    facet = context.scene.facet(tubes.location)
    out, back = (trace_leg(context, chain, facet.point) for chain in (tubes.chain, (via_back,)))
    sources = [images(context, chain, mi.Vector3d(0))[-1] for chain in (tubes.chain, (via_back,))]
    wavenumber = dr.two_pi / context.exact_wavelength
    aperture = _aperture(context, tubes, facet)
    # Unfold the last bounce as well, as the aperture lies off that face.
    ends = sources[0], facet.image(sources[1])
    lengths = [[dr.norm(point - end) for end in ends] for point in aperture]
    phases = [wavenumber * (out.length + back.length - sum(pair)) for pair in lengths]
    mean = sum(
        weight * dr.exp(mi.Complex2f(0, mi.Float(phase)))
        for weight, phase in zip(corner_weights(phases), phases, strict=True)
    )
    spread = area_of(list(tubes.footprint)) / mi.Float(sum(a * b for a, b in lengths) / 3)
    for earlier in out.vertices[1:]:
        earlier.kind = dr.select(earlier.kind == NONE, NONE, mi.UInt32(OPTICS))
    vertex = PathVertex(mi.UInt32(OPTICS), facet.owner, mi.Vector3f(facet.point))
    miss = _miss_angle(facet.image(sources[0]), facet.point, sources[1])
    coupling = radiation(context, facet, out, back) * mean * spread
    coupling *= taper(2 - 2 * miss / tubes.return_angle)
    return Echoes.at(context, out, vertex, facet.velocity_at(facet.point), back, coupling)
