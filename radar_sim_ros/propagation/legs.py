"""A leg: the exact way from the radar to a point through a chain of surfaces.

Every echo is two legs that meet, since by reciprocity the way back is a way out, reversed.
"""

from dataclasses import dataclass
from itertools import combinations

from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import choose, struct
from radar_sim_ros.propagation.fields import Antenna, Field, Slabs
from radar_sim_ros.propagation.geometry.caster import Segment
from radar_sim_ros.propagation.geometry.device_scene import DeviceScene, Facet, SurfacePoint
from radar_sim_ros.propagation.paths import Interaction

NONE, SPECULAR, DIFFUSE, TRANSMISSION, DIFFRACTION, OPTICS = map(int, Interaction)
ON_PLANE = 1e-6
"""Metres behind a mirror that still count as on it, as for a point in the crease of a corner."""
SQUARE = 1e-3
"""Radians by which the faces of a room's corner may miss a right angle."""


@struct
class SolverContext:
    """All that a kernel knows of the scene and the radar."""

    scene: DeviceScene
    slabs: Slabs
    antenna: Antenna
    clear_solids: bool
    """Whether any closed solid is of a material that waves pass through."""
    max_length: mi.Float
    """The longest path wanted, in metres."""
    range_bin: mi.Float
    half_span: mi.Float
    """Seconds for which one trace must hold, either way."""
    exact_wavelength: mi.Float64


@struct
class SurfaceInteraction:
    """One link of a chain. A scatterer stays at its site; a mirror or slab lends only its plane."""

    location: SurfacePoint
    kind: mi.UInt32


Chain = tuple[SurfaceInteraction, ...]


@struct
class PathVertex:
    """Where a leg meets a surface, for the record."""

    kind: mi.UInt32
    owner: mi.UInt32
    point: mi.Vector3f


@dataclass
class Leg:
    length: mi.Float64
    rate: mi.Float
    """Of the length, in m/s, if the end stood still."""
    departure: mi.Vector3f
    direction: mi.Vector3f
    """Of travel at the end."""
    field: Field
    """At the end, without the phase or the spreading of distance."""
    vertices: tuple[PathVertex, ...]
    valid: mi.Bool
    """It leaves within the field of view and meets each plane from the proper side."""

    def rate_to(self, velocity: mi.Vector3f) -> mi.Float:
        """The rate of the length if the end moves at `velocity`."""
        return self.rate + dr.dot(velocity, self.direction)


def images(context: SolverContext, chain: Chain, source: mi.Vector3d) -> list[mi.Vector3d]:
    """Where the wave seems to come from: at first, and after each touch."""
    found = [source]
    for interaction in chain:
        facet = context.scene.facet(interaction.location)
        image = dr.select(interaction.kind == SPECULAR, facet.image(found[-1]), found[-1])
        found.append(dr.select(interaction.kind == DIFFUSE, facet.point, image))
    return found


def trace_leg(
    context: SolverContext,
    chain: Chain,
    end: mi.Vector3d,
    source: mi.Vector3d | None = None,
    scattering: bool = False,
) -> Leg:
    """The leg through `chain` to `end`, by the image method. It is not tested for obstacles.

    Say `scattering` if the chain may hold a scatterer.
    """
    sources = images(context, chain, mi.Vector3d(0) if source is None else source)
    facets = [context.scene.facet(interaction.location) for interaction in chain]

    length = dr.norm(end - sources[-1])
    ways = [mi.Vector3f((end - sources[-1]) / length)]
    points, valid = [end], mi.Bool(True)
    for index in reversed(range(len(chain))):
        facet, image, ahead = facets[index], sources[index + 1], points[0]
        scatters, skipped = chain[index].kind == DIFFUSE, chain[index].kind == NONE
        behind, before = facet.height(image), facet.height(ahead)
        valid &= scatters | skipped | (dr.mulsign(before, behind) < ON_PLANE) & (behind != before)
        crossing = image + (ahead - image) * (behind / (behind - before))
        points.insert(0, dr.select(scatters, facet.point, dr.select(skipped, ahead, crossing)))
        approach = points[0] - sources[index]
        length += dr.select(scatters, dr.norm(approach), 0)
        ways.insert(0, dr.normalize(mi.Vector3f(approach)))

    field, in_view = context.antenna.radiate(ways[0])
    rate, vertices = mi.Float(0), []
    for index, (interaction, facet) in enumerate(zip(chain, facets, strict=True)):
        arriving, leaving = ways[index : index + 2]
        # Each surface adds its own velocity along the change of direction there. The leg may meet
        # a small face's plane far outside it, where that of a wheel would be many times too fast.
        on_patch = context.scene.patch(interaction.location, facet).nearest(points[index])
        rate += dr.dot(facet.velocity_at(on_patch), arriving - leaving)
        met = context.slabs.interact(facet.material, field, arriving, facet.facing(arriving))
        field = choose(interaction.kind == SPECULAR, met.specular, field)
        field = choose(interaction.kind == TRANSMISSION, met.transmitted, field)
        if scattering:
            field = choose(interaction.kind == DIFFUSE, met.diffuse(leaving), field)
        vertices.append(PathVertex(interaction.kind, facet.owner, mi.Vector3f(points[index])))
    return Leg(length, rate, ways[0], ways[-1], field, tuple(vertices), valid & in_view)


def is_room_corner(context: SolverContext, chain: Chain) -> mi.Bool:
    """Whether three touches reflect off broad, square faces, of which some are reflectors.

    Ray tubes stop at a reflector, so such a corner is left to the image method.
    """
    facets = [context.scene.facet(interaction.location) for interaction in chain]
    corner, large = mi.Bool(True), mi.Bool(False)
    for interaction, facet in zip(chain, facets, strict=True):
        patch = context.scene.patch(interaction.location, facet)
        corner &= (interaction.kind == SPECULAR) & patch.broad
        large |= patch.reflector
    for first, second in combinations(facets, 2):
        corner &= dr.abs(dr.dot(first.normal, second.normal)) < SQUARE
    return corner & large


def offset_from_surface(
    context: SolverContext, facet: Facet, point: mi.Vector3f, way: mi.Vector3f
) -> mi.Vector3f:
    """`point`, moved just off the facet to the side that `way` points to."""
    return point - context.scene.clearance * facet.facing(way)


def segment_between(start: mi.Vector3f, end: mi.Vector3f, active: mi.Bool) -> Segment:
    length = dr.norm(end - start)
    return Segment(start, (end - start) / length, dr.select(active, length, 0))
