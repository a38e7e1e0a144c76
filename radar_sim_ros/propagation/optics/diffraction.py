"""First-order diffraction at the edges of mirrors. Physical optics covers all other edge waves.

This is the uniform theory of diffraction of Kouyoumjian and Pathak, with Luebbers' Fresnel
coefficients for faces that are not conductors:

D = -exp(-j pi/4) / (2 n sqrt(2 pi k) sin beta) (d1 + d2 + Rn d3 + R0 d4)
"""

from dataclasses import dataclass

from radar_sim_ros.base.backend import dr, mi, rt
from radar_sim_ros.propagation.device.kernels import (
    choose,
)
from radar_sim_ros.propagation.fields import perpendicular
from radar_sim_ros.propagation.geometry.device_scene import NO_FACE, SurfacePoint
from radar_sim_ros.propagation.legs import Leg, SolverContext
from radar_sim_ros.propagation.optics.candidates import CandidateFaces
from radar_sim_ros.propagation.optics.pieces import Spots
from radar_sim_ros.propagation.optics.repeats import nth_bit
from radar_sim_ros.propagation.optics.routes import (
    PAIRS,
    Reflectors,
    RoundTripRoute,
    Targets,
)

MIN_EXTERIOR_ANGLE = 0.6
"""In units of pi. In a tighter corner, waves reflect more than once and the theory fails."""


@dataclass
class _Wedges:
    location: SurfacePoint
    """The diffraction point, at which the path length is stationary, on the illuminated face."""
    axes: tuple[mi.Vector3f, ...]
    """Unit vectors along the edge, into the illuminated face, and normal to that face."""
    exterior_angle: mi.Float
    """In units of pi: the n of the formula."""
    far_material: mi.UInt32


def spots(
    context: SolverContext, reflectors: Reflectors, faces: CandidateFaces, number: mi.UInt32
) -> tuple[Spots, Targets]:
    """Return each edge's diffraction point on each route. Those that exist are to be cast."""
    route = reflectors.route(nth_bit(faces.routes, number // 3, len(PAIRS)))
    wedges, probe, valid = _find_wedges(context, route, faces.slot, faces.face, number % 3)
    return Spots.at(wedges.location, route.pair, number % 3), Targets.of(route.pair, probe, valid)


def _find_wedges(
    context: SolverContext,
    route: RoundTripRoute,
    slot: mi.UInt32,
    face: mi.UInt32,
    corner: mi.UInt32,
) -> tuple[_Wedges, SurfacePoint, mi.Bool]:
    """Return the wedge at the edge from `corner`, a point just inside the face where visibility can
    be tested without grazing the edge, and whether the edge has a diffraction point."""
    scene = context.scene
    a, b, c = mi.Vector2f(0, 0), mi.Vector2f(1, 0), mi.Vector2f(0, 1)
    corner_uvs = choose(corner == 0, (a, b, c), choose(corner == 1, (b, c, a), (c, a, b)))
    start, end, apex = (scene.facet(SurfacePoint(slot, face, *uv)).point for uv in corner_uvs)
    along = dr.normalize(end - start)

    # Keller's cone: project both sources onto the edge. The diffraction point divides the
    # interval between these feet in the ratio of the sources' distances from the edge.
    sources = route.sources(context)
    feet = [dr.dot(source - start, along) for source in sources]
    distances = [dr.norm(dr.cross(source - start, along)) for source in sources]
    share = mi.Float(
        dr.lerp(*feet, distances[0] / (distances[0] + distances[1])) / dr.norm(end - start)
    )
    uv = dr.lerp(corner_uvs[0], corner_uvs[1], share)
    location = SurfacePoint(slot, face, *uv)
    facet = scene.facet(location)
    inset = 4 * scene.clearance / mi.Float(dr.norm(dr.cross(apex - start, along)))
    probe = SurfacePoint(slot, face, *dr.lerp(uv, corner_uvs[2], dr.minimum(inset, 0.5)))

    edge, towards = mi.Vector3f(along), mi.Vector3f(sources[0] - facet.point)
    inward, normal = _orthogonalised(edge, mi.Vector3f(apex - start)), facet.facing(-towards)
    neighbour = dr.gather(mi.UInt32, scene.faces.neighbour, 3 * face + corner)
    other = SurfacePoint(
        slot, dr.select(neighbour == NO_FACE, face, neighbour), mi.Float(1 / 3), mi.Float(1 / 3)
    )
    far = scene.facet(other)
    own_patch, far_patch = scene.patch(location, facet), scene.patch(other, far)
    # Unless the neighbouring face is a mirror too, treat the edge as that of a half plane.
    wedge = (neighbour != NO_FACE) & far_patch.mirror
    far_inward = _orthogonalised(edge, mi.Vector3f(far.point - start))
    exterior_angle = dr.select(wedge, _angle(far_inward, inward, normal), dr.two_pi)
    # Count each wedge once, for the face that is nearer in angle to the incident ray.
    incidence = _angle(towards, inward, normal)
    nearer = (2 * incidence < exterior_angle - 1e-4) | (2 * incidence < exterior_angle + 1e-4) & (
        face < neighbour
    )

    valid = (
        (share >= 0)
        & (share < 1)
        & (nearer | ~wedge)
        & (exterior_angle > MIN_EXTERIOR_ANGLE * dr.pi)
    )
    valid &= (neighbour == NO_FACE) | (own_patch.number != far_patch.number)
    valid &= mi.Float(sum(dr.norm(s - facet.point) for s in sources)) < context.max_length
    material = dr.select(wedge, far.material, facet.material)
    return _Wedges(location, (edge, inward, normal), exterior_angle / dr.pi, material), probe, valid


def _orthogonalised(axis: mi.Vector3f, vector: mi.Vector3f) -> mi.Vector3f:
    return dr.normalize(vector - dr.dot(vector, axis) * axis)


def _angle(vector: mi.Vector3f, inward: mi.Vector3f, normal: mi.Vector3f) -> mi.Float:
    """Return the angle of `vector` about the edge, from 0 at the illuminated face to 2 pi."""
    angle = dr.atan2(dr.dot(vector, normal), dr.dot(vector, inward))
    return dr.select(angle < 0, angle + dr.two_pi, angle)


def coupling(
    context: SolverContext,
    route: RoundTripRoute,
    location: SurfacePoint,
    corner: mi.UInt32,
    out: Leg,
    back: Leg,
) -> mi.Complex2f:
    """Return that of the edge from `corner`, at its diffraction point."""
    wedges, _, _ = _find_wedges(context, route, location.slot, location.face, corner)
    facet = context.scene.facet(location)
    (edge, inward, normal), n = wedges.axes, wedges.exterior_angle
    directions = -out.direction, -back.direction
    source, observer = (_angle(d, inward, normal) for d in directions)
    out_length, back_length = mi.Float(out.length), mi.Float(back.length)
    sine = dr.norm(dr.cross(edge, directions[0]))
    wavenumber = dr.two_pi / context.scene.wavelength
    distance = wavenumber * out_length * back_length / (out_length + back_length) * dr.square(sine)

    def term(angle: mi.Float) -> mi.Complex2f:
        """cot((pi + angle) / 2n) F(k L a), which stays finite at a shadow boundary."""
        turns = dr.round((dr.pi + angle) / (dr.two_pi * n))
        past = dr.pi + angle - dr.two_pi * n * turns
        argument = 2 * distance * dr.square(dr.sin(past / 2))
        return rt.cot_times_f_utd(past / (2 * n), argument, n, distance)

    shadow = term(observer - source) + term(source - observer)
    near_face = context.slabs.specular(facet.material, dr.abs(dr.sin(source)) * sine)
    far_face = context.slabs.specular(
        wedges.far_material, dr.abs(dr.sin(n * dr.pi - observer)) * sine
    )
    lit, unlit = term(-observer - source), term(observer + source)
    soft, hard = (
        shadow + r0 * lit + rn * unlit for r0, rn in zip(near_face, far_face, strict=True)
    )

    around = [perpendicular(edge, d) for d in directions]
    (e_soft, e_hard), (b_soft, b_hard) = (
        (leg.field.component(dr.cross(d, axis)), leg.field.component(axis))
        for leg, d, axis in zip((out, back), directions, around, strict=True)
    )
    scale = mi.Complex2f(-1, 1) / (4 * n * dr.sqrt(dr.pi * wavenumber) * sine)
    spreading = dr.rsqrt(out_length * back_length * (out_length + back_length))
    diffracted = scale * (soft * e_soft * b_soft - hard * e_hard * b_hard)
    return diffracted * dr.select(observer < n * dr.pi, spreading, 0)
