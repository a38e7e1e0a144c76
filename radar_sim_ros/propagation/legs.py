"""Compute a leg: the exact one-way path from the radar to a point, through a chain of surfaces.

Every echo is two legs that meet. By reciprocity, the return leg is an outgoing leg reversed.
"""

from dataclasses import dataclass
from functools import partial
from itertools import combinations

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.crossings import Crossings
from radar_sim_ros.propagation.device.branches import when
from radar_sim_ros.propagation.device.kernels import Unchanging, choose, struct
from radar_sim_ros.propagation.fields import Antenna, Field, Slabs
from radar_sim_ros.propagation.geometry.caster import Segment
from radar_sim_ros.propagation.geometry.device_scene import DeviceScene, Facet, SurfacePoint
from radar_sim_ros.propagation.paths import Interaction

NONE, SPECULAR, DIFFUSE, TRANSMISSION, DIFFRACTION, OPTICS = map(int, Interaction)
PLANE_TOLERANCE = 1e-6
"""Metres that a point may lie behind a mirror and count as on it, as in the crease of a corner."""
RIGHT_ANGLE_TOLERANCE = 1e-3
"""Radians by which the faces of a room's corner may miss a right angle."""


@struct
class SolverContext(Unchanging):
    """The scene, materials and radar parameters that the solver's kernels read."""

    scene: DeviceScene
    slabs: Slabs
    antenna: Antenna
    crossings: Crossings | None
    """The slabs crossed so far in this trace, or None if nothing transmits."""
    carriers: tuple[mi.UInt32, ...]
    """The objects that the radar is built into."""
    max_length: mi.Float
    """The longest round-trip path to find, in metres."""
    range_bin: mi.Float
    bins: mi.Float
    """A table of the bins of velocity, in m/s, and of angle, in radians."""
    half_span: mi.Float
    """Seconds for which one trace must stay valid, before and after its instant."""
    exact_wavelength: mi.Float64

    def transmit(
        self, passage: mi.UInt32 | None, field: Field, direction: mi.Vector3f
    ) -> tuple[Field, mi.Float]:
        """Return the field after a passage through slabs, and the passage's `Leg.delay`."""
        if passage is None or self.crossings is None:
            return field, mi.Float(0)
        scales = self.scene.wavelength, self.range_bin
        transmit = partial(self.crossings.transmit, passage, field, direction, self.slabs, *scales)
        passed, delay = when(passage > 0, transmit)
        return choose(passage > 0, passed, field), delay


@struct
class SurfaceInteraction:
    """One step of a chain. Diffuse scattering happens exactly at `location`, while reflection uses
    only the plane of its face."""

    location: SurfacePoint
    kind: mi.UInt32
    before: mi.UInt32 | None = None
    after: mi.UInt32 | None = None
    """The passages (see `crossings`) of the segments that arrive and leave. A segment between two
    interactions has its passage in only one of them."""

    @property
    def key(self) -> mi.UInt32:
        """The kind, and whether slabs are passed. Waves that differ in these are not merged."""
        passages = [passage for passage in (self.before, self.after) if passage is not None]
        return 4 * self.kind + sum(mi.UInt32(passage > 0) for passage in passages)


Chain = tuple[SurfaceInteraction, ...]


@struct
class PathVertex:
    """A point where a path meets a surface, as `Paths` reports it."""

    kind: mi.UInt32
    owner: mi.UInt32
    point: mi.Vector3f


@dataclass
class Leg:
    length: mi.Float64
    """The geometric length."""
    rate: mi.Float
    """The rate of change of the length, in m/s, if the end point stood still."""
    departure: mi.Vector3f
    direction: mi.Vector3f
    """The direction of travel at the end point."""
    field: Field
    """The field at the end point, without the propagation phase and the spreading loss."""
    vertices: tuple[PathVertex, ...]
    valid: mi.Bool
    """Whether the leg departs within the field of view and meets each plane on the right side."""
    passages: tuple[mi.UInt32 | None, ...]
    """The slabs on the segment to each vertex, and then on that to the end point."""
    delay: mi.Float
    """Metres that solids add to the length. `field` includes the phase of this length."""

    def rate_to(self, velocity: mi.Vector3f) -> mi.Float:
        """Return the rate of change of the length if the end point moves at `velocity`."""
        return self.rate + dr.dot(velocity, self.direction)


def images(context: SolverContext, chain: Chain, source: mi.Vector3d) -> list[mi.Vector3d]:
    """Return the source, followed by the image source after each interaction of the chain."""
    found = [source]
    for interaction in chain:
        facet = context.scene.facet(interaction.location)
        image = dr.select(interaction.kind == SPECULAR, facet.image(found[-1]), found[-1])
        found.append(dr.select(interaction.kind == DIFFUSE, facet.point, image))
    return found


@dataclass
class Course:
    """The geometry of a `Leg`."""

    length: mi.Float64
    points: list[mi.Vector3d]
    directions: list[mi.Vector3f]
    """Where each segment ends, and which way it goes."""
    valid: mi.Bool
    """Whether it meets each plane on the right side."""


def course_of(
    context: SolverContext, chain: Chain, end: mi.Vector3d, source: mi.Vector3d | None = None
) -> Course:
    """Return the way through `chain` to `end` by the image method, whatever is in the way."""
    sources = images(context, chain, mi.Vector3d(0) if source is None else source)
    length = dr.norm(end - sources[-1])
    directions = [mi.Vector3f((end - sources[-1]) / length)]
    points, valid = [end], mi.Bool(True)
    for index in reversed(range(len(chain))):
        facet = context.scene.facet(chain[index].location)
        image, next_point = sources[index + 1], points[0]
        scatters, skipped = chain[index].kind == DIFFUSE, chain[index].kind == NONE
        image_height, next_height = facet.height(image), facet.height(next_point)
        opposite_sides = dr.mulsign(next_height, image_height) < PLANE_TOLERANCE
        valid &= scatters | skipped | (opposite_sides & (image_height != next_height))
        crossing = image + (next_point - image) * (image_height / (image_height - next_height))
        points.insert(0, dr.select(scatters, facet.point, dr.select(skipped, next_point, crossing)))
        approach = points[0] - sources[index]
        length += dr.select(scatters, dr.norm(approach), 0)
        directions.insert(0, dr.normalize(mi.Vector3f(approach)))
    return Course(length, points, directions, valid)


def trace_leg(
    context: SolverContext,
    chain: Chain,
    end: mi.Vector3d,
    source: mi.Vector3d | None = None,
    scattering: bool = False,
    passage: mi.UInt32 | None = None,
) -> Leg:
    """Return the leg along `course_of` these arguments.

    Set `scattering` if the chain may contain a diffuse interaction. `passage` holds the slabs on
    the last segment, unless the chain does.
    """
    course = course_of(context, chain, end, source)
    length, points, directions, valid = vars(course).values()
    facets = [context.scene.facet(interaction.location) for interaction in chain]
    field, in_view = context.antenna.radiate(directions[0])
    arriving_through = [*(interaction.before for interaction in chain), passage]
    leaving_through = [None, *(interaction.after for interaction in chain)]
    passages = tuple(
        leaving if arriving is None else arriving
        for arriving, leaving in zip(arriving_through, leaving_through, strict=True)
    )
    field, delay = context.transmit(passages[0], field, directions[0])
    rate, vertices = mi.Float(0), []
    for index, (interaction, facet) in enumerate(zip(chain, facets, strict=True)):
        arriving, leaving = directions[index : index + 2]
        # Each surface adds v . (arriving - leaving) to the rate. The leg may meet the plane of a
        # small face far outside the face, where a spinning wheel's v would be many times too large,
        # so v is taken at the nearest point of the patch.
        on_patch = context.scene.patch(interaction.location, facet).nearest(points[index])
        rate += dr.dot(facet.velocity_at(on_patch), arriving - leaving)
        response = context.slabs.interact(facet.material, field, arriving, facet.facing(arriving))
        field = choose(interaction.kind == SPECULAR, response.specular, field)
        if scattering:
            scatters = interaction.kind == DIFFUSE
            field = choose(scatters, when(scatters, partial(response.diffuse, leaving)), field)
        field, added = context.transmit(passages[index + 1], field, leaving)
        delay += added
        vertices.append(PathVertex(interaction.kind, facet.owner, mi.Vector3f(points[index])))
    ends = directions[0], directions[-1]
    return Leg(length, rate, *ends, field, tuple(vertices), valid & in_view, passages, delay)


def is_room_corner(context: SolverContext, chain: Chain) -> mi.Bool:
    """Return whether the chain reflects off three broad, perpendicular faces, some of them large.

    The ray tubes of `optics.corners` stop at a large face (`Patch.reflector`), so the image method
    handles such a corner.
    """
    facets = [context.scene.facet(interaction.location) for interaction in chain]
    corner, large = mi.Bool(True), mi.Bool(False)
    for interaction, facet in zip(chain, facets, strict=True):
        patch = context.scene.patch(interaction.location, facet)
        corner &= (interaction.kind == SPECULAR) & patch.broad
        large |= patch.reflector
    for first, second in combinations(facets, 2):
        corner &= dr.abs(dr.dot(first.normal, second.normal)) < RIGHT_ANGLE_TOLERANCE
    return corner & large


def offset_from_surface(
    context: SolverContext, facet: Facet, point: mi.Vector3f, direction: mi.Vector3f
) -> mi.Vector3f:
    """Return `point`, moved just off the facet to the side that `direction` points to."""
    return point - context.scene.clearance * facet.facing(direction)


def segment_between(start: mi.Vector3f, end: mi.Vector3f, active: mi.Bool) -> Segment:
    length = dr.norm(end - start)
    return Segment(start, (end - start) / length, dr.select(active, length, 0))
