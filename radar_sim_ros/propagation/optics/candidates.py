"""A quick pass over every face in range, to find the few that can return a coherent echo."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import when
from radar_sim_ros.propagation.device.kernels import kernel, struct
from radar_sim_ros.propagation.geometry.clusters import Runs
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.geometry.mesh import RUN
from radar_sim_ros.propagation.geometry.tables import named_table
from radar_sim_ros.propagation.legs import SolverContext
from radar_sim_ros.propagation.optics.pieces import Cuts
from radar_sim_ros.propagation.optics.repeats import Width, numbered, summed
from radar_sim_ros.propagation.optics.routes import (
    MAX_REFLECTORS,
    PAIRS,
    PLANE_TOLERANCE,
    PROBES_PER_PIECE,
    Reflectors,
)

ROUGH_SCATTERING = 0.2
"""From this scattering coefficient up, a surface is rough: its diffuse echo hides its edge waves.
"""
MATT_SCATTERING = 0.6
"""Above this scattering coefficient a surface is matt: its diffuse echo rivals its specular one."""
GLINT_FULL, GLINT_NONE = np.cos(np.radians([12.0, 24.0])).tolist()
"""A rough face's coherent echo fades out between these two tilts from the specular orientation."""
ROUND_TILT = 0.2
"""Radians by which a round surface typically tilts from the flat face that stands for it."""
ROUGH_REFLECTORS = 2
"""A small rough face has coherent echoes via only this many reflectors, but diffuse ones via all.
"""
DETAIL_AREA, DETAIL_SHARE = 0.25, 0.04
"""A rough face under both this area in m^2 and this share of its link's area is a detail. It forms
no corner reflector, because the body's diffuse scattering already accounts for such corners."""
FACET_WAVELENGTHS, FACET_SHARE = 3.0, 1e-4
"""A face under both this width in wavelengths and this share of its link's area is a facet of a
fine mesh. It forms no corner reflector either."""
PIECE_SIZE, PIECE_ANGLE = 0.35, 0.12
"""The greatest width of a panel's piece, which is lit or shadowed whole: in metres, and radians."""
PHYSICAL, DIFFRACTING = 1 << len(PAIRS), 2 << len(PAIRS)
"""The switches of physical optics and diffraction. The lower bits allow each route."""


@struct
class CandidateFaces:
    """The kinds of coherent echo that each face may return."""

    slot: mi.UInt32
    face: mi.UInt32
    routes: mi.UInt32
    """Bit n is set if the face may be illuminated and seen via route n of `PAIRS`."""
    specular: mi.UInt32
    """The subset of `routes` via which the face may return a single-bounce echo."""
    panel_cuts: Cuts
    in_corner: mi.Bool
    """Whether it may be a face of a corner reflector."""


class Candidates(NamedTuple):
    """The faces, and the `Parents.tails` of the lanes that each stage needs for them."""

    lanes: mi.UInt32
    """The faces' own, `numbered`."""
    faces: CandidateFaces
    glints: mi.UInt32
    """One for each `specular` route."""
    spots: mi.UInt32
    """A face of a vehicle's body has its pieces on each such route instead. A mirror, which has no
    such route, has its three edges on each of `routes`."""
    probes: mi.UInt32
    """The probe rays of a face that may be `in_corner`."""


def taper(x: mi.Float) -> mi.Float:
    """Return a smooth step from 0 to 1. An abrupt step would itself radiate like an edge."""
    x = dr.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


def glint_share(scattering: mi.Float, tilt_cosine: mi.Float) -> mi.Float:
    """Return the factor on a face's coherent field: 1 if it is smooth, or else fading with tilt."""
    share = taper((tilt_cosine - GLINT_NONE) / (GLINT_FULL - GLINT_NONE))
    return dr.select(scattering < ROUGH_SCATTERING, 1, share)


@dataclass
class LegBounds:
    """Bounds on all legs from the radar, or its image, to a face's or piece's bounding sphere."""

    direction: mi.Vector3f
    spread: mi.Float
    """The half-angle about `direction`, in radians."""
    nearest: mi.Float
    usable: mi.Bool

    @classmethod
    def of(
        cls, context: SolverContext, image: mi.Vector3f, centre: mi.Vector3f, radius: mi.Float
    ) -> "LegBounds":
        distance = dr.norm(centre - image)
        direction, spread = (
            (centre - image) / distance,
            radius / dr.maximum(distance - radius, 1e-3),
        )
        # With no reflector the image is the origin, and this axis is zero.
        axis = image / dr.maximum(dr.norm(image), 1e-9)
        in_front = dr.dot(centre, axis) - radius < dr.norm(image) / 2
        in_view = context.antenna.may_see(direction - 2 * dr.dot(direction, axis) * axis, spread)
        return cls(direction, spread, distance - radius, in_front & in_view)

    def connects(self, back: "LegBounds", context: SolverContext) -> mi.Bool:
        """Return whether this leg and `back` can form a path within the maximum length."""
        return self.usable & back.usable & (self.nearest + back.nearest < context.max_length)

    def may_glint(
        self, back: "LegBounds", normal: mi.Vector3f, scattering: mi.Float, is_round: mi.Bool
    ) -> mi.Bool:
        """Return whether both legs are on the same side of the face and, if the face is rough, near
        enough to a specular reflection."""
        bisector = self.direction + back.direction
        scale = dr.rsqrt(dr.squared_norm(bisector))
        slack = (self.spread + back.spread) * scale + dr.select(is_round, ROUND_TILT, 0)
        # A lower bound on cos(widest tilt + slack) that needs no trigonometric function.
        min_cosine = GLINT_NONE * (1 - dr.square(slack) / 2) - (1 - GLINT_NONE**2) ** 0.5 * slack
        near_specular = dr.abs(dr.dot(bisector, normal)) * scale > min_cosine
        same_side = dr.dot(self.direction, normal) * dr.dot(back.direction, normal) > 0
        return same_side & ((scattering < ROUGH_SCATTERING) | near_specular)


def find_candidates(
    context: SolverContext, runs: Runs, reflectors: Reflectors, switches: mi.UInt32
) -> Candidates:
    """Classify each face. `switches` has `PHYSICAL`, `DIFFRACTING`, and a bit for each route."""
    count = len(runs.rows)
    lanes = numbered(count, Width.RUNS), numbered(RUN * count, Width.FACES)
    table = named_table("runs", mi.UInt32, runs.rows)
    return Candidates(lanes[1], *_classify(context, table, *lanes, reflectors, switches))


@kernel
def _classify(
    context: SolverContext,
    runs: mi.UInt32,
    run_totals: mi.UInt32,
    totals: mi.UInt32,
    reflectors: Reflectors,
    switches: mi.UInt32,
) -> tuple[CandidateFaces, mi.UInt32, mi.UInt32, mi.UInt32]:
    dr.eval(in_view := _faces_in_view(context, runs, run_totals, reflectors))
    lane = dr.arange(mi.UInt32, len(totals))
    used = lane % RUN < dr.gather(mi.UInt32, in_view, lane // RUN, lane < totals)

    def classified() -> tuple[CandidateFaces, tuple[mi.UInt32, ...]]:
        slot, first = dr.gather(mi.Vector2u, runs, 4 * (lane // RUN))
        return _candidates(context, slot, first + lane % RUN, reflectors, switches)

    faces, counts = when(used, classified)
    return summed(faces, *counts)


def _faces_in_view(
    context: SolverContext, runs: mi.UInt32, totals: mi.UInt32, reflectors: Reflectors
) -> mi.UInt32:
    """Return each run's number of faces, or zero if no route can reach its sphere.

    A route with one direct leg needs the direct route too.
    """
    lane = dr.arange(mi.UInt32, len(totals))
    (slot, _, count, _), bits = (
        dr.gather(mi.Vector4u, runs, 2 * lane + n, lane < totals) for n in (0, 1)
    )
    sphere = dr.reinterpret_array(mi.Vector4f, bits)
    centre = mi.Vector3f(context.scene.placed(slot, mi.Vector3d(sphere.xyz)))
    radius = 1.1 * sphere.w  # A round surface bulges beyond its faces.
    seen = dr.isinf(radius)
    for number in range(1 + MAX_REFLECTORS):
        plane = dr.gather(mi.Vector4f, reflectors.plane, mi.UInt32(number))
        leg = LegBounds.of(context, plane.xyz, centre, radius)
        seen |= leg.connects(leg, context) | (leg.nearest <= 0)
    return count & seen


def _candidates(
    context: SolverContext,
    slot: mi.UInt32,
    face: mi.UInt32,
    reflectors: Reflectors,
    switches: mi.UInt32,
) -> tuple[CandidateFaces, tuple[mi.UInt32, ...]]:
    """Also return the counts of `Candidates`."""
    location = SurfacePoint(slot, face, mi.Float(1 / 3), mi.Float(1 / 3))
    facet = context.scene.facet(location)
    patch = context.scene.patch(location, facet)
    centre, normal = mi.Vector3f(facet.point), mi.Vector3f(facet.normal)
    radius = 2 / 3 * context.scene.outline(face).x
    panel, is_round = context.scene.panel(location, facet, centre), context.scene.is_round(face)
    # A panel is curved, so like a rough face it echoes only near its specular direction.
    scattering = context.slabs.scattering(facet.material)
    scattering = dr.maximum(scattering, dr.select(panel.exists, ROUGH_SCATTERING, 0))

    legs = [LegBounds.of(context, mi.Vector3f(0), centre, radius)]
    own_image = mi.Vector3f(facet.image(mi.Vector3d(0)))
    for number in range(1, 1 + MAX_REFLECTORS):
        *image, area = dr.gather(mi.Vector4f, reflectors.plane, mi.UInt32(number))
        leg = LegBounds.of(context, mi.Vector3f(*image), centre, radius)
        leg.usable &= (area > 0) & (dr.norm(own_image - mi.Vector3f(*image)) > 4 * PLANE_TOLERANCE)
        # Between two reflectors, the larger is the mirror and the smaller radiates.
        leg.usable &= ~patch.reflector | (patch.area < area) | patch.mirror
        legs.append(leg)

    opaque = context.slabs.power_shares(facet.material, normal, normal, normal)[1] == 0
    for number, leg in enumerate(legs):
        leg.usable &= ~(opaque & context.scene.is_inner(location, normal, leg.direction))
        if number > ROUGH_REFLECTORS:
            leg.usable &= (scattering < ROUGH_SCATTERING) | patch.reflector

    routes, glints = mi.UInt32(0), mi.UInt32(0)
    for bit, pair in enumerate(PAIRS):
        out, back = (legs[number] for number in pair)
        flag = dr.select(out.connects(back, context), mi.UInt32(1 << bit), 0)
        routes |= flag
        may_glint = out.may_glint(back, normal, scattering, is_round)
        may_glint |= panel.exists & out.may_glint(back, panel.axis, scattering, is_round)
        glints |= dr.select(may_glint, flag, 0)

    has_specular = scattering < 1
    detail = (
        (scattering >= ROUGH_SCATTERING) & (patch.area < DETAIL_AREA) & (patch.share < DETAIL_SHARE)
    )
    min_width = (
        dr.select(patch.share < FACET_SHARE, FACET_WAVELENGTHS, 1) * context.scene.wavelength
    )
    has_glints = has_specular & ~patch.mirror & (switches & PHYSICAL > 0)
    glints = glints & switches & has_glints
    large_enough = ~detail & ~panel.exists & (patch.area > dr.square(min_width))
    corner = has_specular & ~patch.reflector & large_enough & (routes & 1 == 1)
    distance = dr.norm(centre) - context.scene.outline(face).x / 2
    width = dr.clip(PIECE_ANGLE * distance, PIECE_SIZE / 8, PIECE_SIZE)
    cuts = Cuts.of_face(context.scene, face, width)
    routes &= switches
    diffracts = patch.mirror & ~facet.terrain & (switches & DIFFRACTING > 0)
    pieces = dr.select(panel.exists, dr.popcnt(glints) * cuts.count, 0)
    return CandidateFaces(slot, face, routes, glints, cuts, corner), (
        dr.select(panel.exists, 0, dr.popcnt(glints)),
        dr.select(diffracts, 3 * dr.popcnt(routes), pieces),
        dr.select(corner, mi.UInt32(PROBES_PER_PIECE), 0),
    )
