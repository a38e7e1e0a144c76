"""Shooting and bouncing. Rays only find the ways; `legs` then works out each one exactly."""

from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import join, kernel, mix, struct, take, upload, where
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import NO_FACE, Facet, Site
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import (
    SPECULAR,
    TRANSMISSION,
    Chain,
    Setting,
    Touch,
    is_room_corner,
    lifted,
)
from radar_sim_ros.propagation.sbr.launch import Launch
from radar_sim_ros.propagation.sbr.scatterers import Cell, find_cell
from radar_sim_ros.propagation.transmission import beyond

OVERSHOOT = 1.05
"""Rays run this far past the longest path, to fill the cells that straddle its end."""
LEAST_CHANCE = 1 / 16


@struct
class Rays:
    segment: Segment
    weight: mi.Float
    """The solid angle at launch, times that at each diffuse scattering since, over `chance`."""
    chance: mi.Float
    """The share of rays like this one that are still followed: those whose `luck` is below it."""
    luck: mi.Float
    travelled: mi.Float
    key: mi.UInt64
    """Equal for rays that came the same way: by the same patches and scatterers."""
    coherent: mi.Bool
    """No diffuse scattering so far."""
    mirrored: mi.Bool
    """Coherent, and reflected by mirrors alone or by the corner of a room."""
    chain: Chain


@struct
class Landings:
    """Rays that hit something. `rays.travelled` is up to the hit."""

    rays: Rays
    site: Site
    cell: Cell
    cell_key: mi.UInt64
    """Equal for rays that came the same way to the same cell."""
    patch_key: mi.UInt64
    """Equal for rays that came the same way to the same patch."""
    mirrored: mi.Bool
    """As in `Rays`, if the ray reflects here too."""
    reflected: mi.Float
    passed: mi.Float
    scattered: mi.Float
    """Rough shares of the power, each zero only if none goes that way."""
    lights: mi.Float
    """The ray's weight if any of it is scattered here, or else zero."""
    reflects: mi.Bool
    passes: mi.Bool
    """Whether the ray has the luck to go on in these ways."""


def survival(power: mi.Float) -> mi.Float:
    """Russian roulette: rays are thinned as they fade, and the rest stand for those dropped."""
    return dr.clip(power, LEAST_CHANCE, 1)


def onward(setting: Setting, facet: Facet, direction: mi.Vector3f, travelled: mi.Float) -> Segment:
    """The ray from a facet, as far as the ellipsoid beyond which no echo returns in range."""
    origin = lifted(setting, facet, mi.Vector3f(facet.point), direction)
    left = OVERSHOOT * setting.longest - travelled
    reach = (dr.square(left) - dr.squared_norm(origin)) / (2 * (left + dr.dot(origin, direction)))
    return Segment(origin, direction, dr.select(left > dr.norm(origin), reach, 0))


def first_landings(setting: Setting, snapshot: Snapshot, launch: Launch) -> Landings | None:
    rays = Rays(
        segment=Segment(mi.Vector3f(0), launch.direction, OVERSHOOT / 2 * setting.longest),
        weight=launch.solid_angle,
        chance=mi.Float(1),
        luck=launch.luck,
        travelled=mi.Float(0),
        key=mi.UInt64(0),
        coherent=mi.Bool(True),
        mirrored=mi.Bool(True),
        chain=(),
    )
    shaded = launch.face == NO_FACE if snapshot.all_moving_aimed_at else None
    hit = snapshot.caster.first_hit(rays.segment, bundled=True, exact=True, shaded=shaded)
    lanes = where(launch.counts(setting, hit))
    return _land(setting, rays, hit, lanes) if len(lanes) else None


def next_landings(setting: Setting, caster: Caster, rays: Rays) -> Landings | None:
    hit = caster.first_hit(rays.segment, bundled=len(rays.chain) == 1)
    lanes = where(dr.isfinite(hit.distance))
    return _land(setting, rays, hit, lanes) if len(lanes) else None


@kernel
def _land(setting: Setting, rays: Rays, hit: Hit, lanes: mi.UInt32) -> Landings:
    rays, hit = take(rays, lanes), take(hit, lanes)
    rays.travelled += hit.distance
    site, facet = hit.site, setting.stage.facet(hit.site)
    # A scattered ray shares its cell with no other, so the finest serves.
    solid_angle = dr.select(rays.coherent, rays.weight, 0)
    cell = find_cell(setting.stage, site, facet, solid_angle, setting.range_bin)
    patch = setting.stage.patch(site, facet)
    rough = dr.square(setting.slabs.scattering(facet.material))
    way = rays.segment.direction
    reflected, passed = setting.slabs.power_shares(
        facet.material, setting.antenna.polarisation(way), way, mi.Vector3f(facet.normal)
    )
    mirrored = rays.mirrored & patch.mirror
    if len(rays.chain) == 2:
        mirrored |= is_room_corner(setting, (*rays.chain, Touch(site, mi.UInt32(SPECULAR))))
    reflected, scattered = reflected * (1 - rough), reflected * rough

    def lucky(share: mi.Float) -> mi.Bool:
        return (share > 0) & (rays.luck < survival(rays.chance * share))

    return Landings(
        rays=rays,
        site=site,
        cell=cell,
        cell_key=mix(rays.key, cell.key(site.slot)),
        patch_key=mix(rays.key, site.slot, patch.number),
        mirrored=mirrored,
        reflected=reflected,
        passed=passed,
        scattered=scattered,
        lights=dr.select(scattered > 0, rays.weight, 0),
        reflects=lucky(reflected),
        passes=lucky(passed),
    )


def carry_on(
    setting: Setting, caster: Caster, landings: Landings, specular: bool, transmission: bool
) -> Rays | None:
    """The reflections and the ways through. A ray may take both: neither is left to chance."""
    reflected = where(landings.reflects) if specular else mi.UInt32()
    passed = where(landings.passes) if transmission else mi.UInt32()
    if not (ways := [lanes for lanes in (reflected, passed) if len(lanes)]):
        return None
    rays = _carry_on(setting, landings, join(*ways), upload(len(reflected), mi.UInt32))
    if len(passed):
        rays.segment = beyond(setting, caster, rays.chain[-1], rays.segment)
    return rays


@kernel
def _carry_on(setting: Setting, landings: Landings, lanes: mi.UInt32, split: mi.UInt32) -> Rays:
    reflects = dr.arange(mi.UInt32, dr.width(lanes)) < split
    landings = take(landings, lanes)
    rays, facet = landings.rays, setting.stage.facet(landings.site)
    direction, normal = rays.segment.direction, mi.Vector3f(facet.normal)
    direction -= dr.select(reflects, 2 * dr.dot(direction, normal), 0) * normal
    kind = dr.select(reflects, mi.UInt32(SPECULAR), mi.UInt32(TRANSMISSION))
    chance = survival(rays.chance * dr.select(reflects, landings.reflected, landings.passed))
    return Rays(
        segment=onward(setting, facet, direction, rays.travelled),
        weight=rays.weight * rays.chance / chance,
        chance=chance,
        luck=rays.luck,
        travelled=rays.travelled,
        key=mix(landings.patch_key, kind),
        coherent=rays.coherent,
        mirrored=dr.select(reflects, landings.mirrored, rays.mirrored),
        chain=(*rays.chain, Touch(landings.site, kind)),
    )
