"""First-order diffraction at the edges of mirrors. Physical optics holds all other edge waves.

This is the uniform theory of Kouyoumjian and Pathak, with Luebbers' Fresnel coefficients for faces
that are not conductors: D = -exp(-j pi/4) / (2 n sqrt(2 pi k) sin beta) (d1 + d2 + Rn d3 + R0 d4).
"""

from radar_sim_ros.backend import dr, mi, rt
from radar_sim_ros.propagation.device.kernels import (
    choose,
    kernel,
    struct,
    take,
    upload_indices,
    where_on_host,
)
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.fields import perpendicular
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.device_scene import NO_FACE, Facet, SurfacePoint
from radar_sim_ros.propagation.legs import DIFFRACTION, PathVertex, SolverContext
from radar_sim_ros.propagation.optics.candidates import CandidateFaces, set_bits
from radar_sim_ros.propagation.optics.routes import Reflectors, Route, by_route, open_route

LEAST_OPENING = 0.6
"""In half turns. In a tighter corner, waves reflect more than once and the theory does not hold."""


@struct
class _Wedges:
    pair: mi.UInt32
    location: SurfacePoint
    """The point of the edge at which the path is stationary, on a face that is lit."""
    probe: SurfacePoint
    """A point just inside that face, where sight can be tested without grazing the edge."""
    axes: tuple[mi.Vector3f, ...]
    """Along the edge, into the lit face, and out of it."""
    opening: mi.Float
    """The outer angle in half turns: n."""
    far_material: mi.UInt32


def edge_echoes(
    context: SolverContext,
    caster: Caster,
    faces: CandidateFaces,
    reflectors: Reflectors,
    through: bool,
) -> list[Echoes]:
    lanes, pair = set_bits(faces.routes.numpy() * faces.mirror.numpy())
    if not len(lanes):
        return []
    wedges, real = _find(
        context, reflectors, faces, upload_indices(lanes.repeat(3)), upload_indices(pair.repeat(3))
    )
    if not len(lanes := where_on_host(real)):
        return []
    wedges = take(wedges, upload_indices(lanes))
    route, lanes = open_route(context, caster, reflectors.route(wedges.pair), wedges.probe, through)
    if not len(lanes):
        return []
    echoes = _diffract(context, take(wedges, upload_indices(lanes)), route)
    return by_route(echoes, where_on_host(echoes.valid))


@kernel
def _find(
    context: SolverContext,
    reflectors: Reflectors,
    faces: CandidateFaces,
    lanes: mi.UInt32,
    pair: mi.UInt32,
) -> tuple[_Wedges, mi.Bool]:
    scene, corner = context.scene, dr.arange(mi.UInt32, dr.width(lanes)) % 3
    slot, face = take((faces.slot, faces.face), lanes)
    a, b, c = mi.Vector2f(0, 0), mi.Vector2f(1, 0), mi.Vector2f(0, 1)
    places = choose(corner == 0, (a, b, c), choose(corner == 1, (b, c, a), (c, a, b)))
    start, end, apex = (scene.facet(SurfacePoint(slot, face, *place)).point for place in places)
    along = dr.normalize(end - start)

    # Keller's cone: the point divides the two sources' feet as their distances from the edge do.
    sources = reflectors.route(pair).sources(context)
    feet = [dr.dot(source - start, along) for source in sources]
    gaps = [dr.norm(dr.cross(source - start, along)) for source in sources]
    share = mi.Float(dr.lerp(*feet, gaps[0] / (gaps[0] + gaps[1])) / dr.norm(end - start))
    place = dr.lerp(places[0], places[1], share)
    location = SurfacePoint(slot, face, *place)
    facet = scene.facet(location)
    inset = 4 * scene.clearance / mi.Float(dr.norm(dr.cross(apex - start, along)))
    probe = SurfacePoint(slot, face, *dr.lerp(place, places[2], dr.minimum(inset, 0.5)))

    edge, towards = mi.Vector3f(along), mi.Vector3f(sources[0] - facet.point)
    inward, normal = _square_to(edge, mi.Vector3f(apex - start)), facet.facing(-towards)
    across = dr.gather(mi.UInt32, scene.faces.neighbour, 3 * face + corner)
    other = SurfacePoint(
        slot, dr.select(across == NO_FACE, face, across), mi.Float(1 / 3), mi.Float(1 / 3)
    )
    far = scene.facet(other)
    own_patch, far_patch = scene.patch(location, facet), scene.patch(other, far)
    # Beside anything but another mirror, the edge is that of a half plane.
    wedge = (across != NO_FACE) & far_patch.mirror
    far_inward = _square_to(edge, mi.Vector3f(far.point - start))
    opening = dr.select(wedge, _angle(far_inward, inward, normal), dr.two_pi)
    # Each wedge is taken once, by the face that the wave meets first in going round it.
    incidence = _angle(towards, inward, normal)
    nearer = (2 * incidence < opening - 1e-4) | (2 * incidence < opening + 1e-4) & (face < across)

    real = (share >= 0) & (share < 1) & (nearer | ~wedge) & (opening > LEAST_OPENING * dr.pi)
    real &= (across == NO_FACE) | (own_patch.number != far_patch.number)
    real &= mi.Float(sum(dr.norm(s - facet.point) for s in sources)) < context.max_length
    material = dr.select(wedge, far.material, facet.material)
    return _Wedges(pair, location, probe, (edge, inward, normal), opening / dr.pi, material), real


def _square_to(axis: mi.Vector3f, vector: mi.Vector3f) -> mi.Vector3f:
    return dr.normalize(vector - dr.dot(vector, axis) * axis)


def _angle(vector: mi.Vector3f, inward: mi.Vector3f, normal: mi.Vector3f) -> mi.Float:
    """Round the edge from the lit face, 0 to 2 pi."""
    angle = dr.atan2(dr.dot(vector, normal), dr.dot(vector, inward))
    return dr.select(angle < 0, angle + dr.two_pi, angle)


@kernel
def _diffract(context: SolverContext, wedges: _Wedges, route: Route) -> Echoes:
    facet: Facet = context.scene.facet(wedges.location)
    out, back = route.legs(context, facet.point)
    (edge, inward, normal), n = wedges.axes, wedges.opening
    ways = -out.direction, -back.direction
    source, observer = (_angle(way, inward, normal) for way in ways)
    near, far = mi.Float(out.length), mi.Float(back.length)
    sine = dr.norm(dr.cross(edge, ways[0]))
    wavenumber = dr.two_pi / context.scene.wavelength
    distance = wavenumber * near * far / (near + far) * dr.square(sine)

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

    around = [perpendicular(edge, way) for way in ways]
    (e_soft, e_hard), (b_soft, b_hard) = (
        (leg.field.component(dr.cross(way, axis)), leg.field.component(axis))
        for leg, way, axis in zip((out, back), ways, around, strict=True)
    )
    scale = mi.Complex2f(-1, 1) / (4 * n * dr.sqrt(dr.pi * wavenumber) * sine)
    coupling = scale * (soft * e_soft * b_soft - hard * e_hard * b_hard)
    coupling *= dr.select(observer < n * dr.pi, dr.rsqrt(near * far * (near + far)), 0)
    turn = PathVertex(mi.UInt32(DIFFRACTION), facet.owner, mi.Vector3f(facet.point))
    return Echoes.at(context, out, turn, facet.velocity_at(facet.point), back, coupling)
