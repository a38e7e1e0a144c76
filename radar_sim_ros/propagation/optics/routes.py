"""The ways to a body and back: straight, by a large flat reflector, or through a slab."""

from dataclasses import replace

import numpy as np

from radar_sim_ros.arrays import Ints
from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    choose,
    kernel,
    lanes_of,
    mix,
    on_host,
    pick,
    struct,
    table,
    take,
    taken,
)
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import Site
from radar_sim_ros.propagation.legs import (
    NONE,
    SPECULAR,
    TRANSMISSION,
    Leg,
    Setting,
    Touch,
    between,
    follow,
    images,
    lifted,
)
from radar_sim_ros.propagation.sbr.launch import Launch
from radar_sim_ros.propagation.transmission import any_enters_solid, beyond, is_far_face

SCOUTS = 2000
"""Rays that look for reflectors. A fixed number, so that echoes do not follow the ray count."""
MOST_REFLECTORS = 4
PAIRS = ((0, 0), *((n, back) for n in range(1, MOST_REFLECTORS + 1) for back in (0, n)))
"""The reflector out and the one back, zero being none. An uneven pair is also run backwards."""
IN_PLANE = 2e-3
"""Metres. Patches this near one plane are one reflector, as the tiles of a road are."""


@struct
class Reflectors:
    """The planes that turn most of the radar's power, as tables whose row zero is none."""

    touch: Touch
    plane: mi.Float
    """Four a row: the radar's image in it, and the area of its patch, which is zero if unused."""

    def route(self, pair: mi.UInt32) -> "Route":
        out = (pair + 1) >> 1
        back = dr.select(pair & 1 == 0, out, 0)
        return Route(pair, take(self.touch, out), take(self.touch, back))


@struct
class Route:
    pair: mi.UInt32
    """Its place in `PAIRS`."""
    out: Touch
    back: Touch

    def sources(self, setting: Setting) -> tuple[mi.Vector3d, mi.Vector3d]:
        """Where the radar seems to be, on the way out and on the way back."""
        out, back = (images(setting, (t,), mi.Vector3d(0))[-1] for t in (self.out, self.back))
        return out, back

    def legs(self, setting: Setting, point: mi.Vector3d) -> tuple[Leg, Leg]:
        return follow(setting, (self.out,), point), follow(setting, (self.back,), point)


def find_reflectors(setting: Setting, caster: Caster, scouts: Launch) -> Reflectors:
    hit = caster.first_hit(Segment(mi.Vector3f(0), scouts.direction, setting.longest / 2))
    share, image, area, key = _reflection(setting, scouts.direction, hit)
    lanes = lanes_of(share > 0)
    share, image, area = share.numpy()[lanes], on_host(image).T[lanes], area.numpy()[lanes]
    rows = np.zeros((MOST_REFLECTORS + 1, 4))
    chosen = np.zeros(MOST_REFLECTORS + 1, int)
    _, first, patch = np.unique(key.numpy()[lanes], True, True)
    turned = np.bincount(patch, share)
    for row in range(1, MOST_REFLECTORS + 1):
        if not turned.any():
            break
        best = first[turned.argmax()]
        rows[row], chosen[row] = (*image[best], area[best]), lanes[best]
        turned[np.linalg.norm(image[first] - image[best], axis=1) < 4 * IN_PLANE] = 0
    slot, face = (table(a.numpy()[chosen], mi.UInt32) for a in (hit.site.slot, hit.site.face))
    corner, kind = table(chosen * 0, mi.Float), table((rows[:, 3] > 0) * SPECULAR, mi.UInt32)
    return Reflectors(Touch(Site(slot, face, corner, corner), kind), table(rows, mi.Float))


@kernel
def _reflection(
    setting: Setting, direction: mi.Vector3f, hit: Hit
) -> tuple[mi.Float, mi.Vector3d, mi.Float, mi.UInt64]:
    facet = setting.stage.facet(hit.site)
    patch = setting.stage.patch(hit.site, facet)
    polarisation, normal = setting.antenna.polarisation(direction), mi.Vector3f(facet.normal)
    share = setting.slabs.power_shares(facet.material, polarisation, direction, normal)[0]
    share *= dr.square(setting.slabs.gloss(facet.material))
    useful = dr.isfinite(hit.distance) & patch.reflector
    image = facet.image(mi.Vector3d(0))
    key = mix(0, *mi.Vector3i(dr.round(image / IN_PLANE)))
    return dr.select(useful, share, 0), image, patch.area, key


def open_way(
    setting: Setting, caster: Caster, touch: Touch, site: Site, through: bool
) -> tuple[Touch, mi.Bool]:
    """Cast the way to `site`: the surface really met on it, if any, and whether it is open.

    A way meant to be straight may pass `through` one slab.
    """
    segment, end = _set_out(setting, touch, site)
    hit = caster.first_hit(segment, bundled=True)
    met, rest, possible = _go_on(setting, touch, segment, end, hit, through)
    if any_enters_solid(setting, met):
        # A slab's far face has no echo of its own.
        possible &= ~is_far_face(setting, met, site)
        rest = beyond(setting, caster, met, rest)
    return met, possible & caster.is_clear(rest)


def open_route(
    setting: Setting, caster: Caster, route: Route, site: Site, through: bool
) -> tuple[Route, Ints]:
    """As `open_way`, for both ways to one site: the lanes that are open, and their routes."""
    dr.eval(route, site)
    uneven = route.pair.numpy() & 1 == 1
    out, is_open = open_way(setting, caster, route.out, site, through)
    back, lanes = out, lanes_of(is_open)
    place = np.zeros(len(uneven), np.intp)
    if len(twice := lanes[uneven[lanes]]):
        back, is_open = open_way(setting, caster, *taken((route.back, site), pick(twice)), through)
        place[twice] = np.where(is_open.numpy(), np.arange(len(twice)), -1)
        lanes = lanes[place[lanes] >= 0]
    if not len(lanes):
        return route, lanes
    return _opened(route.pair, out, back, pick(lanes), pick(place[lanes])), lanes


@kernel
def _opened(pair: mi.UInt32, out: Touch, back: Touch, lanes: mi.UInt32, place: mi.UInt32) -> Route:
    pair, out = take((pair, out), lanes)
    return Route(pair, out, choose(pair & 1 == 1, take(back, place), out))


@kernel
def _set_out(setting: Setting, touch: Touch, site: Site) -> tuple[Segment, mi.Vector3f]:
    facet = setting.stage.facet(site)
    leg = follow(setting, (touch,), facet.point)
    end = lifted(setting, facet, mi.Vector3f(facet.point), -leg.direction)
    bounced = Segment(mi.Vector3f(0), leg.departure, dr.select(leg.valid, mi.Float(leg.length), 0))
    return choose(touch.kind == NONE, between(mi.Vector3f(0), end, leg.valid), bounced), end


@kernel
def _go_on(
    setting: Setting, touch: Touch, segment: Segment, end: mi.Vector3f, hit: Hit, through: bool
) -> tuple[Touch, Segment, mi.Bool]:
    stopped, straight, way = dr.isfinite(hit.distance), touch.kind == NONE, segment.direction
    obstacle, plane = setting.stage.facet(hit.site), setting.stage.facet(touch.site)
    in_plane = dr.abs(plane.height(obstacle.point)) < IN_PLANE
    in_plane &= dr.abs(dr.dot(plane.normal, obstacle.normal)) > 1 - 1e-5
    polarisation, normal = setting.antenna.polarisation(way), mi.Vector3f(obstacle.normal)
    passed = setting.slabs.power_shares(obstacle.material, polarisation, way, normal)[1]
    onward = stopped & dr.select(straight, (passed > 0) & through, in_plane)
    point = mi.Vector3f(obstacle.point)
    rest = between(lifted(setting, obstacle, point, end - point), end, onward)
    kind = dr.select(straight & onward, mi.UInt32(TRANSMISSION), touch.kind)
    possible = onward | straight & ~stopped & (segment.reach > 0)
    return Touch(choose(onward, hit.site, touch.site), kind), rest, possible


def by_route(echoes: Echoes, lanes: Ints) -> list[Echoes]:
    """Echoes whose first and last stops are a `Route`'s, less those that are none."""
    if not len(lanes):
        return []
    out, back = (echoes.stops[end].kind.numpy()[lanes] for end in (0, -1))
    found = []
    for first, last in ((0, 0), (0, 1), (1, 0), (1, 1)):
        own = ((out != NONE) == first) & ((back != NONE) == last)
        if own.any():
            stops = echoes.stops[1 - first : len(echoes.stops) - 1 + last]
            kept = replace(echoes, stops=stops)
            uneven = (out == SPECULAR) & (back != SPECULAR)
            found += kept.only(pick(lanes[own])) + kept.backwards().only(pick(lanes[own & uneven]))
    return found
