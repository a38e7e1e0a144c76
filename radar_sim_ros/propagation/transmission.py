"""A thin solid, such as a radome or a pane, is one slab: its material stands for both its faces."""

from dataclasses import replace

from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, where
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import Site
from radar_sim_ros.propagation.legs import TRANSMISSION, Setting, Touch

THICKEST = 0.35
"""Metres between the two faces of one slab."""


def _enters_solid(setting: Setting, touch: Touch) -> mi.Bool:
    passes = touch.kind == TRANSMISSION
    return passes & dr.gather(mi.Bool, setting.stage.faces.homogeneous, touch.site.face)


def any_enters_solid(setting: Setting, touch: Touch) -> bool:
    return setting.clear_solids and len(where(_enters_solid(setting, touch))) > 0


def is_far_face(setting: Setting, touch: Touch, site: Site) -> mi.Bool:
    """Whether a ray that went in at `touch`, and next meets `site`, leaves the same slab there."""
    near, far = setting.stage.facet(touch.site), setting.stage.facet(site)
    alike = (touch.site.slot == site.slot) & (near.material == far.material)
    return _enters_solid(setting, touch) & alike & (dr.abs(near.height(far.point)) < THICKEST)


def beyond(setting: Setting, caster: Caster, touch: Touch, segment: Segment) -> Segment:
    """`segment`, which starts at `touch`, less its part in a thin solid that it enters there."""
    if not any_enters_solid(setting, touch):
        return segment
    within = replace(segment, reach=segment.reach & _enters_solid(setting, touch))
    return _left(setting, touch, segment, caster.first_hit(within))


@kernel
def _left(setting: Setting, touch: Touch, segment: Segment, hit: Hit) -> Segment:
    leaves = dr.isfinite(hit.distance) & is_far_face(setting, touch, hit.site)
    facet, way = setting.stage.facet(hit.site), segment.direction
    # Along the ray, which must still end where it did.
    skipped = hit.distance + 2 * setting.stage.clearance / dr.abs(dr.dot(facet.facing(way), way))
    skipped = dr.select(leaves, skipped, 0)
    return Segment(segment.origin + skipped * way, way, segment.reach - skipped)
