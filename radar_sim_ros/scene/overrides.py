"""What a scenario changes in a file or an asset: its scale, and its parts' materials."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from radar_sim_ros.scene.catalogue import DEFAULT_MATERIAL
from radar_sim_ros.scene.material_guessing import Guess, MaterialGuesser, is_trihedral
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Link, Model, Progress, Surface
from radar_sim_ros.scene.names import matches
from radar_sim_ros.scene.objects import SceneObject


@dataclass(frozen=True)
class Overrides:
    scale: float
    material: str | None
    parts: tuple[tuple[str, str], ...]
    guesser: MaterialGuesser | None
    """For a file's parts. Those of an asset or a Sionna scene have their materials."""

    def given(self, part: str) -> Guess | None:
        """The material that the scenario itself gives a part."""
        for pattern, material in reversed(self.parts):
            if matches_part(pattern, part):
                return Guess(material, f"parts: {pattern}")
        return Guess(self.material, "material") if self.material else None


class OverrideApplier:
    """Does the work for objects that are alike once, so that they share one model."""

    def __init__(self, materials: Mapping[str, Material]) -> None:
        self._materials = materials
        self._guesser, self._links, self._model = cache(self._guess), cache(_finished), cache(Model)

    def finished(self, item: SceneObject, model: Model) -> Model:
        links = self._links(model, self.finish(item, model, item.scale))
        return self._model(links, item.category or model.category)

    def finish(self, item: SceneObject, model: Model, scale: float) -> Overrides:
        """`scale` is that which `model` has yet to be given."""
        guesser = None
        if item.mesh and item.mesh.suffix.lower() != ".xml":
            guesser = self._guesser(model, item.category or model.category, scale)
        return Overrides(scale, item.material, tuple(item.parts.items()), guesser)

    def _guess(self, model: Model, category: str, scale: float) -> MaterialGuesser:
        if category == "unknown" and is_trihedral(model, scale):
            category = "reflector"
        parts = (surface.name for link in model.links for surface in link.surfaces)
        return MaterialGuesser.of(parts, category, self._materials)


def matches_part(pattern: str, part: str) -> bool:
    """A part is named like a path, and answers to the whole of it and to each step."""
    return matches(pattern, (part, *part.split("/")))


def _finished(model: Model, finish: Overrides) -> tuple[Link, ...]:
    # Cached, so that links which shared their surfaces, as wheels do, still share them.
    @cache
    def finished(surfaces: tuple[Surface, ...]) -> tuple[Surface, ...]:
        return tuple(_finished_surface(surface, finish) for surface in surfaces)

    return tuple(_scaled(link, finished(link.surfaces), finish.scale) for link in model.links)


def _finished_surface(surface: Surface, finish: Overrides) -> Surface:
    chosen = finish.given(surface.name)
    if chosen is None and finish.guesser and surface.material == DEFAULT_MATERIAL:
        chosen = finish.guesser.guess(surface.name)
    return replace(
        surface,
        material=chosen.material if chosen else surface.material,
        vertices=surface.vertices if finish.scale == 1 else surface.vertices * finish.scale,
    )


def _scaled(link: Link, surfaces: tuple[Surface, ...], scale: float) -> Link:
    """`link`'s motion on `surfaces`. A wheel twice the size turns half as far in a metre."""
    joint, deformation = link.joint, link.deformation
    if scale == 1:
        return replace(link, surfaces=surfaces)

    def unscaled(progress: Progress) -> Progress:
        return Progress(
            progress.time,
            progress.distance / scale,
            progress.speed / scale,
            progress.curvature * scale,
        )

    return replace(
        link,
        surfaces=surfaces,
        joint=(lambda progress: joint(unscaled(progress)).scaled(scale)) if joint else None,
        deformation=(lambda progress: deformation(unscaled(progress)) * scale)
        if deformation
        else None,
    )
