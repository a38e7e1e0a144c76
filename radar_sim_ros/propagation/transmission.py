"""A thin solid, such as a radome or a pane, is one slab: its material stands for both its faces."""

from dataclasses import replace

from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, where
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import TRANSMISSION, SolverContext, SurfaceInteraction

THICKEST = 0.35
"""Metres between the two faces of one slab."""


def _enters_solid(context: SolverContext, interaction: SurfaceInteraction) -> mi.Bool:
    passes = interaction.kind == TRANSMISSION
    return passes & dr.gather(mi.Bool, context.scene.faces.homogeneous, interaction.location.face)


def any_enters_solid(context: SolverContext, interaction: SurfaceInteraction) -> bool:
    return context.clear_solids and len(where(_enters_solid(context, interaction))) > 0


def is_far_face(
    context: SolverContext, interaction: SurfaceInteraction, location: SurfacePoint
) -> mi.Bool:
    """Return whether `location` is the back of the slab that a ray entered at `interaction`."""
    near, far = context.scene.facet(interaction.location), context.scene.facet(location)
    alike = (interaction.location.slot == location.slot) & (near.material == far.material)
    return _enters_solid(context, interaction) & alike & (dr.abs(near.height(far.point)) < THICKEST)


def skip_thin_solid(
    context: SolverContext, caster: Caster, interaction: SurfaceInteraction, segment: Segment
) -> Segment:
    """Return `segment` without its part inside a thin solid that it enters at `interaction`."""
    if not any_enters_solid(context, interaction):
        return segment
    within = replace(segment, reach=segment.reach & _enters_solid(context, interaction))
    return _left(context, interaction, segment, caster.first_hit(within))


@kernel
def _left(
    context: SolverContext, interaction: SurfaceInteraction, segment: Segment, hit: Hit
) -> Segment:
    leaves = dr.isfinite(hit.distance) & is_far_face(context, interaction, hit.location)
    facet, way = context.scene.facet(hit.location), segment.direction
    # Along the ray, which must still end where it did.
    skipped = hit.distance + 2 * context.scene.clearance / dr.abs(dr.dot(facet.facing(way), way))
    skipped = dr.select(leaves, skipped, 0)
    return Segment(segment.origin + skipped * way, way, segment.reach - skipped)
