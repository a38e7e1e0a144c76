"""The account, for the user to check, of which material each part of a file got and why."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Model, Surface
from radar_sim_ros.scene.objects import SceneObject
from radar_sim_ros.scene.overrides import OverrideApplier, Overrides

MOST_FILES = 6
MOST_ROWS = 12
MOST_NAMES = 3
LONGEST_NAME = 32


def material_report(
    objects: Sequence[SceneObject], models: Sequence[Model], materials: Mapping[str, Material]
) -> str:
    """Text for the objects that come from files, and their `load_models`; empty if none does."""
    alike, finisher = defaultdict(list), OverrideApplier(materials)
    for item, model in zip(objects, models, strict=True):
        if item.mesh:
            alike[item.mesh, finisher.finish(item, model, scale=1.0)].append((item.name, model))
    lines = []
    for (path, finish), users in list(alike.items())[:MOST_FILES]:
        lines.append(f"Materials of {_some([name for name, _ in users])} ({path.name}):")
        groups = defaultdict(list)
        links = dict.fromkeys(link for _, model in users for link in model.links)
        for surface in (surface for link in links for surface in link.surfaces):
            material = surface.material if isinstance(surface.material, str) else "(its own)"
            groups[material, _reason(surface, finish)].append(_short(surface.name))
        rows = sorted(groups.items(), key=lambda row: -len(row[1]))
        lines += [f"  {m:<14} {why:<18} {_some(names)}" for (m, why), names in rows[:MOST_ROWS]]
        if len(rows) > MOST_ROWS:
            lines.append(f"  and {sum(len(names) for _, names in rows[MOST_ROWS:])} more parts")
    if len(alike) > MOST_FILES:
        lines.append(f"and those of {len(alike) - MOST_FILES} more objects")
    return "\n".join(lines)


def _reason(surface: Surface, finish: Overrides) -> str:
    chosen = finish.given(surface.name) or (finish.guesser and finish.guesser.guess(surface.name))
    return chosen.reason if chosen and chosen.material == surface.material else "from the file"


def _short(part: str) -> str:
    name = "/".join(part.split("/")[-2:])
    return name if len(name) <= LONGEST_NAME else part.rpartition("/")[2]


def _some(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))[:MOST_NAMES]
    more = sum(name not in distinct for name in names)
    return ", ".join(distinct) + f" and {more} more" * (more > 0)
