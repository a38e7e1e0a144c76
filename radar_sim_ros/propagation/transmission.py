"""Follow straight segments through whatever is transparent on them.

An open surface is a sheet with its material's thickness. A closed solid of one material is a slab
from the face at which a segment enters it to the next face. That next face has no echo of its own,
because the slab's coefficients include it. A closed mesh that the segment only leaves, such as a
room around the radar, is a sheet.
"""

from dataclasses import dataclass

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.crossings import Crossings
from radar_sim_ros.propagation.device.branches import condition
from radar_sim_ros.propagation.device.kernels import (
    choose,
    in_place,
    struct,
    write,
)
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import NO_FACE, SurfacePoint
from radar_sim_ros.propagation.legs import SolverContext

MAX_LOSS = 60.0
"""Decibels. A segment ends at the slab that would bring its absorption, one way, above this."""
MAX_CASTS = 128
"""A segment that is not through after this many casts is blocked. A solid takes two."""
FIRST_STEP = 1 / 16
"""How far past a face the next cast starts, in clearances. It is small, to find a film's far face.
"""


@struct
class Walk:
    """Where segments end, and what they pass through before that."""

    hit: Hit
    """The face that stops the segment."""
    passage: mi.UInt32 | None
    """The slabs before that (see `crossings`), or None if nothing in the scene transmits."""
    within: mi.UInt32 | None
    """The slot of the solid within which the segment ends, or `NO_FACE`."""
    slabs: mi.UInt32 | None
    """The number of slabs in `passage`."""

    @property
    def clear(self) -> mi.Bool:
        return ~dr.isfinite(self.hit.distance)

    def reaches(self, context: SolverContext, location: SurfacePoint) -> mi.Bool:
        """Return whether the segment is clear, and `location` is not a solid's far face."""
        if self.within is None:
            return self.clear
        solid = dr.gather(mi.Bool, context.scene.faces.homogeneous, location.face)
        return self.clear & ~(solid & (self.within == location.slot))

    def contact(self, context: SolverContext, number: mi.UInt32) -> tuple[Hit, mi.UInt32]:
        """Return the entry into slab `number`, or else the end, and the passage before it."""
        crossings = context.crossings
        assert crossings
        crossings.check_readable()

        def step_back(row: mi.UInt32, count: mi.UInt32) -> tuple[mi.UInt32, mi.UInt32]:
            return dr.gather(mi.UInt32, crossings.links, 4 * row), count - 1

        start = mi.UInt32(self.passage), mi.UInt32(self.slabs)
        row, _ = dr.while_loop(start, lambda _, count: count > number + 1, step_back)
        slot, face = dr.gather(mi.Vector2u, crossings.face, 2 * row)
        location = SurfacePoint(slot, face, *dr.gather(mi.Vector2f, crossings.on_face, 2 * row))
        entry = Hit(location, dr.gather(mi.Float, crossings.entry, 4 * row + 3))
        before = dr.gather(mi.UInt32, crossings.links, 4 * row)
        return choose(number < self.slabs, (entry, before), (self.hit, self.passage))


def walk(
    context: SolverContext,
    caster: Caster,
    segment: Segment,
    stop: mi.Float | None = None,
    bundled: bool = False,
    exact: bool = False,
    shadow_only: mi.Bool | None = None,
) -> Walk:
    """Follow each segment to its end, or to the first face that does not let it through.

    Beyond the distance `stop`, no face does. The other arguments are those of `Caster.nearest`.
    A kernel may call this any number of times, but must not read passages afterwards.
    """
    hit = caster.nearest(segment, bundled, exact, shadow_only)
    if not (crossings := context.crossings):
        return Walk(hit, None, None, None)
    stop = mi.Float(dr.inf) if stop is None else stop
    return _step_through(context, crossings, caster, segment, hit, stop, exact)


def _passes(context: SolverContext, crossings: Crossings, hit: Hit, stop: mi.Float) -> mi.Bool:
    return (hit.distance < stop) & crossings.may_transmit(context.scene, hit.location)


@dataclass
class _Progress:
    active: mi.Bool
    hit: Hit
    """The face that the segment has come to."""
    far_face: mi.Bool
    """Whether that face ends a slab that is already recorded."""
    step: mi.Float
    """How far past it to start the next cast, along its normal."""
    passage: mi.UInt32
    count: mi.UInt32
    loss: mi.Float
    within: mi.UInt32
    casts: mi.UInt32


def _step_through(
    context: SolverContext,
    crossings: Crossings,
    caster: Caster,
    segment: Segment,
    first: Hit,
    stop: mi.Float,
    exact: bool,
) -> Walk:
    """Cast from face to face in one loop, and write a row of `crossings` for each slab."""
    scene, faces, direction = context.scene, context.scene.faces, segment.direction

    def sense(location: SurfacePoint, normal: mi.Vector3d) -> mi.Float:
        """Return a negative value on entering a solid, a positive one on leaving, or else 0."""
        solid = dr.gather(mi.Bool, faces.homogeneous, location.face)
        outward = dr.gather(mi.Float, faces.outward, location.face, solid)
        return outward * dr.dot(mi.Vector3f(normal), direction)

    def advance(now: _Progress) -> tuple[_Progress]:
        here, near = now.hit.location, scene.facet(now.hit.location)
        normal = -near.facing(direction)
        cosine = dr.maximum(dr.dot(normal, direction), 1e-3)
        sheet_loss, absorption, _, _ = dr.gather(mi.Vector4f, crossings.losses, near.material)
        side = dr.select(now.far_face, 0, sense(here, near.normal))

        # Within a solid, look no further than the wave can go.
        bounded = (side < 0) | (side > 0) & ~dr.isfinite(sheet_loss)
        depth = dr.select(bounded, (MAX_LOSS - now.loss) / absorption / cosine, dr.inf)
        skipped, remaining = now.step / cosine, segment.reach - now.hit.distance
        start = now.hit.distance + skipped
        onward = Segment(
            segment.origin + start * direction, direction, dr.minimum(remaining, depth) - skipped
        )
        hit = caster.nearest(onward, exact=exact)
        hit.distance += start
        there, far, found = hit.location, scene.facet(hit.location), dr.isfinite(hit.distance)
        far_side = dr.select(found, sense(there, far.normal), 0)
        same_link = found & (there.slot == here.slot)
        thickness = dr.select(found, mi.Float(dr.abs(near.height(far.point))), remaining * cosine)

        # Rounding can give the same face again, or that of a solid which touches this one.
        patches = [dr.gather(mi.UInt32, faces.patch, point.face) for point in (here, there)]
        again = same_link & (patches[0] == patches[1])
        again |= ~same_link & (far_side > 0) & (thickness < scene.clearance)
        # Two faces that both seem to be left are the wall of a hollow shell, seen from its cavity.
        closes = same_link & (far.material == near.material) & (far_side != 0)
        closes &= (side < 0) | (side > 0) & (far_side > 0)
        # Where two solids touch, a cast finds only one of the two faces. The radar is never within
        # a body, so a body that is left was entered at the last face.
        touches = now.far_face & ~same_link & (far_side > 0)
        touches &= dr.gather(mi.Float, scene.links.cell, there.slot) > 0

        solid = (side < 0) | closes | touches
        material = dr.select(touches, far.material, near.material)
        absorption = dr.gather(mi.Float, crossings.losses, 4 * material + 1)
        crosses = ~again & (solid | ~now.far_face)
        loss = now.loss + dr.select(
            crosses, dr.select(solid, absorption * thickness, sheet_loss), 0
        )
        blocked = ~(loss < MAX_LOSS) | (now.casts >= MAX_CASTS)
        crosses &= ~blocked

        row = dr.scatter_inc(in_place(crossings.used), mi.UInt32(0), crosses)
        crosses &= row < dr.gather(mi.UInt32, crossings.capacity, mi.UInt32(0), crosses)
        values = {
            "slab": mi.Vector4f(*normal, dr.select(solid, thickness, 0)),
            "entry": mi.Vector4f(
                *mi.Vector3f(near.point), dr.select(touches, dr.inf, now.hit.distance)
            ),
            "links": mi.Vector4u(now.passage, now.count + 1, material, mi.UInt32(solid)),
            "face": mi.Vector4u(here.slot, here.face, 0, dr.select(touches, far.owner, near.owner)),
            "on_face": mi.Vector4f(here.u, here.v, loss, 0),
        }
        for name, value in values.items():
            write(getattr(crossings, name), value, row, crosses)

        far_face = closes | touches
        goes_on = again | far_face | _passes(context, crossings, hit, stop)
        return (
            _Progress(
                active=goes_on & ~blocked,
                hit=choose(again | blocked, now.hit, hit),
                far_face=dr.select(again, now.far_face, far_face),
                step=dr.select(again, 4 * now.step, FIRST_STEP * scene.clearance),
                passage=dr.select(crosses, row, now.passage),
                count=now.count + mi.UInt32(crosses),
                loss=loss,
                within=dr.select(~found & (side != 0), here.slot, NO_FACE),
                casts=now.casts + 1,
            ),
        )

    start = _Progress(
        active=_passes(context, crossings, first, stop),
        hit=dr.copy(first),
        far_face=mi.Bool(False),
        step=FIRST_STEP * scene.clearance,
        passage=mi.UInt32(0),
        count=mi.UInt32(0),
        loss=mi.Float(0),
        within=mi.UInt32(NO_FACE),
        casts=mi.UInt32(0),
    )
    # Optimising the loop would trace it twice.
    with dr.scoped_set_flag(dr.JitFlag.OptimizeLoops, False):
        (end,) = dr.while_loop(
            (start,), lambda now: condition(now.active), advance, mode="symbolic"
        )
    return Walk(end.hit, end.passage, end.within, end.count)
