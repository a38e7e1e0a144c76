"""Load the geometry of the scenario's objects."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from radar_sim_ros.base.settings import first_few, unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.animated_scenes import AnimatedObject
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.catalogue import check_material
from radar_sim_ros.scene.importers import Reader
from radar_sim_ros.scene.importers.checks import checked, parsing
from radar_sim_ros.scene.importers.sdf.geometry import BodyBuilder
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import MAX_COORDINATE
from radar_sim_ros.scene.objects import GeneratedObject, SceneObject
from radar_sim_ros.scene.overrides import OverrideApplier, matches_part
from radar_sim_ros.scene.point_targets import target_model
from radar_sim_ros.scene.worlds import BodyObject

MAX_SCENE_TRIANGLES = 100_000_000
"""Counting every instance."""
MAX_LISTED_PARTS = 30


def load_models(
    objects: Sequence[SceneObject], materials: Mapping[str, Material], source: str
) -> list[Model]:
    """Return each object's model. Identical objects share their links. Errors name `source`."""
    reader, applier, assemble = Reader(), OverrideApplier(materials), cache(BodyBuilder().build)
    build = cache(lambda asset, size, **keys: ASSETS[asset].build(size, **keys))
    target, check_extent, triangles = cache(target_model), cache(_check_extent), 0
    models: list[Model] = []
    entries: dict[int, tuple[SceneObject, list[Model]]] = {}
    for index, item in enumerate(objects):
        entry = item.entry if isinstance(item, BodyObject | AnimatedObject) else index
        key = f"{source}: objects[{entry}]"
        with _prefix_errors(f"{key}.material"):
            if item.material is not None:
                check_material(item.material, materials)
        if item.asset is not None and item.asset not in ASSETS:
            raise UserError(f"{key}.asset: {unknown('asset', item.asset, ASSETS)}")
        with _prefix_errors(f"{key}.mesh: {item.mesh}" if item.mesh else f"{key}.size"):
            if isinstance(item, BodyObject):
                model = assemble(item.body)
            elif isinstance(item, AnimatedObject) and item.mesh:
                with parsing(item.mesh):
                    model = checked(item.group.model())
            elif isinstance(item, GeneratedObject) and item.shape:
                model = item.shape
            elif item.mesh:
                model = reader.model(_real_file(item.mesh), item.animation, item.moved)
            elif item.rcs_dbsm is not None:
                model = target(item.rcs_dbsm, item.swerling, item.size)
            else:
                model = build(item.asset, item.size, **item.asset_keys)
            check_extent(model, item.scale)
        if (triangles := triangles + model.triangle_count) > MAX_SCENE_TRIANGLES:
            raise UserError(
                f"{source}: objects: '{item.name}' takes the scene over the limit of "
                f"{MAX_SCENE_TRIANGLES:,} triangles"
            )
        entries.setdefault(entry, (item, []))[1].append(model)
        models.append(applier.apply(item, model))
    for entry, (item, entry_models) in entries.items():
        with _prefix_errors(f"{source}: objects[{entry}].parts"):
            for pattern, material in item.parts.items():
                check_material(material, materials)
                _check_pattern(pattern, entry_models)
    return models


def _real_file(path: Path) -> Path:
    """Follow a symlink to find the mesh's side files, unless it leads to a cache's renamed blob."""
    target = path.resolve()
    return target if target.suffix.lower() == path.suffix.lower() else path


@contextmanager
def _prefix_errors(key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{key}: {error}") from None


def _check_extent(model: Model, scale: float) -> None:
    extent = scale * max(np.abs(s.vertices).max() for link in model.links for s in link.surfaces)
    if not extent <= MAX_COORDINATE:
        raise UserError(
            f"at a scale of {scale:g} it reaches {extent:.3g} m from its origin, over the limit of "
            f"{MAX_COORDINATE:g} m"
        )


def _check_pattern(pattern: str, models: Sequence[Model]) -> None:
    parts = sorted({s.name for model in models for link in model.links for s in link.surfaces})
    if not any(matches_part(pattern, part) for part in parts):
        raise UserError(
            f"'{pattern}' matches no part; the parts are {first_few(parts, MAX_LISTED_PARTS)}"
        )
