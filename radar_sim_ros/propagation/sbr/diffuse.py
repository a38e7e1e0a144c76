"""Echoes of rough surfaces: one scatterer for each cell that rays have lit."""

from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.grouping import summed
from radar_sim_ros.propagation.device.kernels import (
    kernel,
    mix,
    struct,
    take,
    taken,
    uniform,
    where,
)
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster, Segment
from radar_sim_ros.propagation.legs import (
    DIFFUSE,
    Leg,
    Setting,
    Stop,
    Touch,
    between,
    follow,
    lifted,
)
from radar_sim_ros.propagation.sbr.bounce import Landings, Rays, onward, survival
from radar_sim_ros.propagation.sbr.scatterers import scatterer


@struct
class _Lit:
    direct: Echoes
    """Straight back to the radar."""
    retraced: Echoes | None
    """Back by the way it came."""
    coherent: mi.Bool
    scattered: Rays | None


def diffuse_echoes(
    setting: Setting, caster: Caster, landings: Landings, seed: mi.UInt64, max_depth: int
) -> tuple[list[Echoes], Rays | None]:
    """The echoes of the cells that `landings` lit, and rays onward from some if depth allows."""
    weight = summed(landings.cell_key, landings.lights)
    if not len(leaders := where(weight > 0)):
        return [], None
    touches = len(landings.rays.chain)
    retrace, scatter = 0 < 2 * touches < max_depth, touches + 1 < max_depth
    seen = mi.Bool(True)
    if touches:
        sight = _sight(setting, landings, leaders)
        seen = (sight.reach > 0) & caster.is_clear(sight)
        if not (retrace or scatter):
            if not len(lanes := where(seen)):
                return [], None
            leaders, seen = taken(leaders, lanes), mi.Bool(True)
    lit = _light(setting, landings, leaders, weight, seed, retrace, scatter)
    seen &= lit.direct.valid
    found = lit.direct.only(where(seen))
    if touches:
        # These can also be run backwards. One with two scatterers is found both ways by rays.
        found += lit.direct.backwards().only(where(seen & lit.coherent))
    if lit.retraced:
        found += lit.retraced.only(where(lit.retraced.valid))
    if lit.scattered and len(lucky := where(lit.scattered.luck < lit.scattered.chance)):
        return found, taken(lit.scattered, lucky)
    return found, None


@kernel
def _sight(setting: Setting, landings: Landings, leaders: mi.UInt32) -> Segment:
    """The way home from where a ray really landed, as a scatterer may lie on its face's rim."""
    site, way = take((landings.site, landings.rays.segment.direction), leaders)
    facet = setting.stage.facet(site)
    eye = lifted(setting, facet, mi.Vector3f(facet.point), -way)
    same_side = dr.dot(facet.facing(way), eye) < 0
    return between(eye, mi.Vector3f(0), same_side & setting.antenna.sees(dr.normalize(eye)))


@kernel
def _light(
    setting: Setting,
    landings: Landings,
    leaders: mi.UInt32,
    weight: mi.Float,
    seed: mi.UInt64,
    retrace: bool,
    scatter: bool,
) -> _Lit:
    landings, weight = take((landings, weight), leaders)
    rays = landings.rays
    site, key = scatterer(setting.stage, landings.site.slot, landings.cell, seed)
    facet = setting.stage.facet(site)
    out = follow(setting, rays.chain, facet.point, scattering=True)
    normal = facet.facing(out.direction)
    met = setting.slabs.meet(facet.material, out.field, out.direction, normal)
    turn = Stop(mi.UInt32(DIFFUSE), facet.owner, mi.Vector3f(facet.point))
    phase = dr.exp(mi.Complex2f(0, dr.two_pi * uniform(key)))

    def echo(back: Leg) -> Echoes:
        # The rays' solid angle already holds the spreading on the way out.
        strength = phase * dr.sqrt(weight) / mi.Float(back.length)
        coupling = strength * met.diffuse(-back.direction).dot(back.field)
        return Echoes.at(setting, out, turn, facet.velocity_at(facet.point), back, coupling)

    direct, retraced, scattered = echo(follow(setting, (), facet.point)), None, None
    if retrace:
        retraced = echo(out)
        retraced.valid &= rays.coherent
    if scatter:
        sample = mi.Point2f(uniform(mix(key, 3)), uniform(mix(key, 4)))
        local = mi.warp.square_to_cosine_hemisphere(sample)
        # Along the face's own edge, so that the ray turns with the surface, not with the radar.
        tangent = dr.normalize(mi.Vector3f(facet.corners[1] - facet.corners[0]))
        direction = mi.Frame3f(tangent, dr.cross(normal, tangent), normal).to_world(local)
        chance = survival(rays.chance * landings.scattered)
        scattered = Rays(
            segment=onward(setting, facet, direction, mi.Float(out.length)),
            weight=weight * dr.pi / dr.maximum(local.z, 1e-3) * rays.chance / chance,
            chance=chance,
            luck=uniform(mix(key, 5)) * rays.chance,
            travelled=mi.Float(out.length),
            key=mix(landings.cell_key, DIFFUSE),
            coherent=mi.Bool(False),
            mirrored=mi.Bool(False),
            chain=(*rays.chain, Touch(site, mi.UInt32(DIFFUSE))),
        )
    return _Lit(direct, retraced, rays.coherent, scattered)
