"""A curved ground, such as a map's roads, as one reflector.

One of its faces represents it among the `Reflectors`. Each leg is reflected by the plane of the
face at its own specular point instead. The curvature's spreading of the wave is left out.
"""

from dataclasses import replace

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import choose, struct
from radar_sim_ros.propagation.geometry.caster import Caster, Segment
from radar_sim_ros.propagation.geometry.device_scene import Facet, SurfacePoint
from radar_sim_ros.propagation.legs import SPECULAR, SolverContext, SurfaceInteraction

TERRAIN_TOLERANCE = 0.05
"""Metres from the plane of the face that was aimed at, within which a leg may meet another."""
MAX_PROBES = 6
CLOSE_ENOUGH = 0.01
"""The share of a leg by which a probe may miss the specular point of the face that it finds."""


@struct
class _Search:
    probes_left: mi.UInt32
    best: SurfacePoint
    miss: mi.Float
    low: mi.Float
    share: mi.Float
    high: mi.Float
    """The shares of the leg between which the specular point lies, and at which to probe next."""


def is_ground(facet: Facet) -> mi.Bool:
    """Return whether the facet is terrain that the radar is above. Terrain's normals point up."""
    return facet.terrain & (facet.height(mi.Vector3d(0)) > 0)


def continues(plane: Facet, met: Facet) -> mi.Bool:
    """Return whether a leg that is aimed at a face of terrain has `met` the terrain near it."""
    return plane.terrain & met.terrain & (dr.abs(plane.height(met.point)) < TERRAIN_TOLERANCE)


def under_leg(
    context: SolverContext, caster: Caster, interaction: SurfaceInteraction, end: mi.Vector3d
) -> SurfaceInteraction:
    """If the reflector is terrain, return its face at the specular point of the leg to `end`.

    A plane reflects below the share h1 / (h1 + h2) of the straight line, where h1 and h2 are the
    heights of the line's ends above it. Rays probe down from the line until they find such a face.
    """
    scene = context.scene
    if not scene.has_terrain:
        return interaction

    def share_of(plane: Facet) -> mi.Float:
        near, far = (dr.maximum(mi.Float(plane.height(p)), 1e-6) for p in (mi.Vector3d(0), end))
        return near / (near + far)

    def probe(search: _Search) -> tuple[_Search]:
        share, down = search.share, -mi.Vector3f(scene.facet(search.best).normal)
        hit = caster.nearest(Segment(share * mi.Vector3f(end), down, context.max_length / 2))
        met = scene.facet(hit.location)
        found, step = dr.isfinite(hit.distance) & met.terrain, share_of(met) - share
        better = found & (dr.abs(step) < search.miss)
        best, miss = choose(better, (hit.location, dr.abs(step)), (search.best, search.miss))
        low, high = dr.select(step > 0, share, search.low), dr.select(step > 0, search.high, share)
        # On a crest a whole step overshoots.
        share = share + step / 2
        share = dr.select((share > low) & (share < high), share, (low + high) / 2)
        left = dr.select(found & (miss > CLOSE_ENOUGH), search.probes_left - 1, 0)
        return (_Search(left, best, miss, low, share, high),)

    first = scene.facet(interaction.location)
    start = _Search(
        probes_left=dr.select(
            (interaction.kind == SPECULAR) & is_ground(first), mi.UInt32(MAX_PROBES), 0
        ),
        best=dr.copy(interaction.location),
        miss=mi.Float(1),
        low=mi.Float(0),
        share=dr.minimum(share_of(first), 0.8),
        high=mi.Float(1),
    )
    with dr.scoped_set_flag(dr.JitFlag.OptimizeLoops, False):  # That would trace the cast twice.
        (search,) = dr.while_loop((start,), lambda own: own.probes_left > 0, probe)
    return replace(interaction, location=search.best)
