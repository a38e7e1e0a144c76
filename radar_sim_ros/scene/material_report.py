"""A report of which material each part of a mesh file was given, and why."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Model, Surface
from radar_sim_ros.scene.objects import SceneObject
from radar_sim_ros.scene.overrides import OverrideApplier, Overrides

MAX_FILES = 6
MAX_ROWS = 12
MAX_NAMES = 3
MAX_NAME_LENGTH = 32


def material_report(
    objects: Sequence[SceneObject], models: Sequence[Model], materials: Mapping[str, Material]
) -> str:
    """Return the report, or "" if no object comes from a file. `models` is from `load_models`."""
    by_file, applier = defaultdict(list), OverrideApplier(materials)
    for item, model in zip(objects, models, strict=True):
        if item.mesh:
            by_file[item.mesh, applier.overrides(item, model, scale=1.0)].append((item.name, model))
    lines = []
    for (path, overrides), users in list(by_file.items())[:MAX_FILES]:
        lines.append(f"Materials of {_first_names([name for name, _ in users])} ({path.name}):")
        groups = defaultdict(list)
        links = dict.fromkeys(link for _, model in users for link in model.links)
        for surface in (surface for link in links for surface in link.surfaces):
            material = surface.material if isinstance(surface.material, str) else "(its own)"
            groups[material, _reason(surface, overrides)].append(_short(surface.name))
        rows = sorted(groups.items(), key=lambda row: -len(row[1]))
        lines += [
            f"  {m:<14} {why:<18} {_first_names(names)}" for (m, why), names in rows[:MAX_ROWS]
        ]
        if len(rows) > MAX_ROWS:
            lines.append(f"  and {sum(len(names) for _, names in rows[MAX_ROWS:])} more parts")
    if len(by_file) > MAX_FILES:
        lines.append(f"and those of {len(by_file) - MAX_FILES} more objects")
    return "\n".join(lines)


def _reason(surface: Surface, overrides: Overrides) -> str:
    chosen = overrides.given(surface.name) or (
        overrides.guesser and overrides.guesser.guess(surface.name)
    )
    return chosen.reason if chosen and chosen.material == surface.material else "from the file"


def _short(part: str) -> str:
    """Shorten a part's path. Its first step stays, since that is the model's name in a world."""
    first, *rest = part.split("/")
    if len(part) <= MAX_NAME_LENGTH or len(rest) < 2:
        return part
    return f"{first}/.../{rest[-1]}"


def _first_names(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))[:MAX_NAMES]
    more = sum(name not in distinct for name in names)
    return ", ".join(distinct) + (f" and {more} more" if more else "")
