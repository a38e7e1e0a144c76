"""Treat a thin solid, such as a radome or a pane, as one slab.

The slab coefficients at the near face already include the far face, so rays skip the far face.
"""

from dataclasses import replace

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, where
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import TRANSMISSION, SolverContext, SurfaceInteraction

MAX_THICKNESS = 0.35
"""Metres. Two faces further apart than this are separate slabs."""


def _enters_solid(context: SolverContext, interaction: SurfaceInteraction) -> mi.Bool:
    passes = interaction.kind == TRANSMISSION
    return passes & dr.gather(mi.Bool, context.scene.faces.homogeneous, interaction.location.face)


def any_enters_solid(context: SolverContext, interaction: SurfaceInteraction) -> bool:
    return context.has_transparent_solids and len(where(_enters_solid(context, interaction))) > 0


def is_far_face(
    context: SolverContext, interaction: SurfaceInteraction, location: SurfacePoint
) -> mi.Bool:
    """Return whether `location` is the back of the slab that a ray entered at `interaction`."""
    near, far = context.scene.facet(interaction.location), context.scene.facet(location)
    alike = (interaction.location.slot == location.slot) & (near.material == far.material)
    return (
        _enters_solid(context, interaction)
        & alike
        & (dr.abs(near.height(far.point)) < MAX_THICKNESS)
    )


def skip_thin_solid(
    context: SolverContext, caster: Caster, interaction: SurfaceInteraction, segment: Segment
) -> Segment:
    """Return `segment` without its part inside a thin solid that it enters at `interaction`."""
    if not any_enters_solid(context, interaction):
        return segment
    within = replace(segment, reach=segment.reach & _enters_solid(context, interaction))
    return _skip_to_far_face(context, interaction, segment, caster.first_hit(within))


@kernel
def _skip_to_far_face(
    context: SolverContext, interaction: SurfaceInteraction, segment: Segment, hit: Hit
) -> Segment:
    leaves = dr.isfinite(hit.distance) & is_far_face(context, interaction, hit.location)
    facet, direction = context.scene.facet(hit.location), segment.direction
    # Step off the surface along the ray, so that the segment keeps its end point.
    skipped = hit.distance + 2 * context.scene.clearance / dr.abs(
        dr.dot(facet.facing(direction), direction)
    )
    skipped = dr.select(leaves, skipped, 0)
    return Segment(segment.origin + skipped * direction, direction, segment.reach - skipped)
