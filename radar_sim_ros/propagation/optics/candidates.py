"""A quick pass over every face in reach, to find the few that can send a coherent echo."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.arrays import Ints
from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import hash_combine, kernel, struct
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import SolverContext
from radar_sim_ros.propagation.optics.routes import IN_PLANE, MOST_REFLECTORS, PAIRS, Reflectors

ROUGH = 0.2
"""From this scattering coefficient on, a surface's own diffuse echo buries its edge waves."""
GLINT_FULL, GLINT_NONE = np.cos(np.radians([12.0, 24.0])).tolist()
"""So a rough face's coherent echo fades out between these tilts from the specular direction."""
ROUGH_REFLECTORS = 2
"""A small rough face glints by only this many of the reflectors; its diffuse echo goes by all."""
DETAIL_AREA, DETAIL_SHARE = 0.25, 0.04
"""A rough face under both, in square metres and of its link's area, is a detail. It forms no corner
reflector, as the body's diffuse share stands for those."""
FACET_WAVELENGTHS, FACET_SHARE = 3.0, 1e-4
"""Nor does a face under both of these, across and of that area: it is one of a fine mesh's many."""


@struct
class CandidateFaces:
    slot: mi.UInt32
    face: mi.UInt32
    routes: mi.UInt32
    """Bit n is set if the face may be lit and seen by route n of `PAIRS`."""
    glints: mi.UInt32
    """Those of them by which it may send an echo on its own."""
    mirror: mi.Bool
    cornerstone: mi.Bool
    """Whether it may be a face of a corner reflector."""
    patch_key: mi.UInt64


def set_bits(bits: Ints) -> tuple[Ints, Ints]:
    """For each set bit: the index of its word, and its place there."""
    lanes = np.flatnonzero(bits)
    lane, pair = np.nonzero(bits[lanes, None] >> np.arange(len(PAIRS), dtype=bits.dtype) & 1)
    return lanes[lane], pair


def taper(x: mi.Float) -> mi.Float:
    """A smooth step from 0 to 1: a sudden one would itself radiate like an edge."""
    x = dr.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


def glint_share(scattering: mi.Float, tilt_cosine: mi.Float) -> mi.Float:
    share = taper((tilt_cosine - GLINT_NONE) / (GLINT_FULL - GLINT_NONE))
    return dr.select(scattering < ROUGH, 1, share)


@dataclass
class Approach:
    """Bounds on the ways from the radar, or its image, to a ball round a face or a piece of one."""

    way: mi.Vector3f
    spread: mi.Float
    """Radians about `way`."""
    nearest: mi.Float
    usable: mi.Bool

    @classmethod
    def of(
        cls, context: SolverContext, image: mi.Vector3f, centre: mi.Vector3f, radius: mi.Float
    ) -> "Approach":
        distance = dr.norm(centre - image)
        way, spread = (centre - image) / distance, radius / dr.maximum(distance - radius, 1e-3)
        # With no reflector the image is the origin, and this axis is zero.
        axis = image / dr.maximum(dr.norm(image), 1e-9)
        in_front = dr.dot(centre, axis) - radius < dr.norm(image) / 2
        in_view = context.antenna.may_see(way - 2 * dr.dot(way, axis) * axis, spread)
        return cls(way, spread, distance - radius, in_front & in_view)

    def joins(self, back: "Approach", context: SolverContext) -> mi.Bool:
        return self.usable & back.usable & (self.nearest + back.nearest < context.max_length)

    def may_glint(self, back: "Approach", normal: mi.Vector3f, scattering: mi.Float) -> mi.Bool:
        bisector = self.way + back.way
        scale = dr.rsqrt(dr.squared_norm(bisector))
        slack = (self.spread + back.spread) * scale
        # Just under the cosine of the widest tilt plus the slack, with no trigonometry.
        least = GLINT_NONE * (1 - dr.square(slack) / 2) - (1 - GLINT_NONE**2) ** 0.5 * slack
        near_flash = dr.abs(dr.dot(bisector, normal)) * scale > least
        same_side = dr.dot(self.way, normal) * dr.dot(back.way, normal) > 0
        return same_side & ((scattering < ROUGH) | near_flash)


@kernel
def find_candidates(
    context: SolverContext,
    slot: mi.UInt32,
    face: mi.UInt32,
    reflectors: Reflectors,
    pairs: mi.UInt32,
) -> CandidateFaces:
    """`pairs` has a bit set for each route that the depth allows."""
    location = SurfacePoint(slot, face, mi.Float(1 / 3), mi.Float(1 / 3))
    facet = context.scene.facet(location)
    patch = context.scene.patch(location, facet)
    centre, normal = mi.Vector3f(facet.point), mi.Vector3f(facet.normal)
    radius = 2 / 3 * context.scene.outline(face).x
    scattering = context.slabs.scattering(facet.material)

    ways = [Approach.of(context, mi.Vector3f(0), centre, radius)]
    own_image = mi.Vector3f(facet.image(mi.Vector3d(0)))
    for number in range(1, 1 + MOST_REFLECTORS):
        *image, area = dr.gather(mi.Vector4f, reflectors.plane, mi.UInt32(number))
        way = Approach.of(context, mi.Vector3f(*image), centre, radius)
        way.usable &= (area > 0) & (dr.norm(own_image - mi.Vector3f(*image)) > 4 * IN_PLANE)
        # Between two reflectors, the larger is the mirror and the smaller radiates.
        way.usable &= ~patch.reflector | (patch.area < area) | patch.mirror
        ways.append(way)

    opaque = context.slabs.power_shares(facet.material, normal, normal, normal)[1] == 0
    for number, way in enumerate(ways):
        way.usable &= ~(opaque & context.scene.is_inner(location, normal, way.way))
        if number > ROUGH_REFLECTORS:
            way.usable &= (scattering < ROUGH) | patch.reflector

    routes, glints = mi.UInt32(0), mi.UInt32(0)
    for bit, pair in enumerate(PAIRS):
        out, back = (ways[number] for number in pair)
        flag = dr.select(out.joins(back, context), mi.UInt32(1 << bit), 0)
        routes |= flag
        glints |= dr.select(out.may_glint(back, normal, scattering), flag, 0)

    glossy = scattering < 1
    detail = (scattering >= ROUGH) & (patch.area < DETAIL_AREA) & (patch.share < DETAIL_SHARE)
    least = dr.select(patch.share < FACET_SHARE, FACET_WAVELENGTHS, 1) * context.scene.wavelength
    sizeable = ~detail & (patch.area > dr.square(least))
    return CandidateFaces(
        slot=slot,
        face=face,
        routes=routes & pairs,
        glints=dr.select(glossy & ~patch.mirror, glints & pairs, 0),
        mirror=patch.mirror,
        cornerstone=glossy & ~patch.reflector & sizeable & (routes & 1 == 1),
        patch_key=hash_combine(0, slot, patch.number),
    )
