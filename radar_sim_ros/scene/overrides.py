"""Apply a scenario's scale and materials to the model of a file or an asset."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from radar_sim_ros.scene.catalogue import DEFAULT_MATERIAL
from radar_sim_ros.scene.importers import WITH_MATERIALS
from radar_sim_ros.scene.material_guessing import Guess, MaterialGuesser
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Link, Model, Progress, Surface
from radar_sim_ros.scene.names import matches
from radar_sim_ros.scene.objects import SceneObject
from radar_sim_ros.scene.shapes import is_smooth_and_closed, is_trihedral


@dataclass(frozen=True)
class Overrides:
    scale: float
    material: str | None
    parts: tuple[tuple[str, str], ...]
    guesser: MaterialGuesser | None
    """None for an asset, a map or a Sionna scene, whose parts already have materials."""

    def given(self, part: str) -> Guess | None:
        """Return the material that the scenario sets for a part, if any."""
        for pattern, material in reversed(self.parts):
            if matches_part(pattern, part):
                return Guess(material, f"parts: {pattern}")
        return Guess(self.material, "material") if self.material else None


class OverrideApplier:
    """Applies overrides, with caching so that identical objects share one model."""

    def __init__(self, materials: Mapping[str, Material]) -> None:
        self._materials = materials
        self._guesser, self._links, self._model = (
            cache(self._guess),
            cache(_overridden_links),
            cache(Model),
        )

    def apply(self, item: SceneObject, model: Model) -> Model:
        links = self._links(model, self.overrides(item, model, item.scale))
        return self._model(links, item.category or model.category)

    def overrides(self, item: SceneObject, model: Model, scale: float) -> Overrides:
        """Collect an object's overrides. `scale` is the factor still to be applied to `model`."""
        guesser = None
        if item.mesh and item.mesh.suffix.lower() not in WITH_MATERIALS:
            guesser = self._guesser(model, item.category or model.category, scale)
        return Overrides(scale, item.material, tuple(item.parts.items()), guesser)

    def _guess(self, model: Model, category: str, scale: float) -> MaterialGuesser:
        if category == "unknown" and (is_trihedral(model, scale) or is_smooth_and_closed(model)):
            category = "reflector"
        parts = (surface.name for link in model.links for surface in link.surfaces)
        return MaterialGuesser.of(parts, category, self._materials)


def matches_part(pattern: str, part: str) -> bool:
    """Return whether `pattern` matches a part's whole path, or any component of it."""
    return matches(pattern, (part, *part.split("/")))


def _overridden_links(model: Model, overrides: Overrides) -> tuple[Link, ...]:
    # Cached, so that links which shared their surfaces, as wheels do, still share them.
    @cache
    def overridden(surfaces: tuple[Surface, ...]) -> tuple[Surface, ...]:
        return tuple(_overridden_surface(surface, overrides) for surface in surfaces)

    # An object that is all of one material has none of an asset's scattering centres.
    links = [link for link in model.links if not (link.scatterers and overrides.material)]
    return tuple(_scaled(link, overridden(link.surfaces), overrides.scale) for link in links)


def _overridden_surface(surface: Surface, overrides: Overrides) -> Surface:
    chosen = overrides.given(surface.name)
    if chosen is None and overrides.guesser and surface.material == DEFAULT_MATERIAL:
        chosen = overrides.guesser.guess(surface.name)
    return replace(
        surface,
        material=chosen.material if chosen else surface.material,
        vertices=surface.vertices if overrides.scale == 1 else surface.vertices * overrides.scale,
    )


def _scaled(link: Link, surfaces: tuple[Surface, ...], scale: float) -> Link:
    """Give `link` new surfaces and scale its motion: a wheel twice the size turns half as fast."""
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
        scatterers=tuple(
            own if own.stated else replace(own, rcs_dbsm=own.rcs_dbsm + 20 * math.log10(scale))
            for own in link.scatterers
        ),
        joint=(lambda progress: joint(unscaled(progress)).scaled(scale)) if joint else None,
        deformation=(lambda progress: deformation(unscaled(progress)) * scale)
        if deformation
        else None,
    )
