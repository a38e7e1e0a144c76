"""Readers that turn a file into a `Model`. Errors give the cause; the caller names the file."""

from functools import cache
from pathlib import Path

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.checks import checked, parsing
from radar_sim_ros.scene.importers.collada import collada_rig
from radar_sim_ros.scene.importers.gltf import gltf_rig
from radar_sim_ros.scene.importers.moving_parts import PartGroup, split_moving_parts
from radar_sim_ros.scene.importers.obj import read_obj
from radar_sim_ros.scene.importers.openmaterial import openmaterial_class
from radar_sim_ros.scene.importers.playback import Animation, Repertoire, animate, at_rest
from radar_sim_ros.scene.importers.ply import read_ply
from radar_sim_ros.scene.importers.rig import Rig
from radar_sim_ros.scene.importers.sionna_xml import read_sionna_scene
from radar_sim_ros.scene.importers.stl import read_stl
from radar_sim_ros.scene.model import Model

RIGID = {".obj": read_obj, ".stl": read_stl, ".ply": read_ply, ".xml": read_sionna_scene}
RIGS = (".gltf", ".glb", ".dae")
"""The files that may hold clips."""
NOT_READ = {".blend": "Blender", ".fbx": "FBX", ".bvh": "BVH animation"}


def read_rigid(path: Path) -> Model:
    suffix = path.suffix.lower()
    if suffix not in RIGID:
        kind, known = NOT_READ.get(suffix, f"'{suffix}'"), ", ".join([*RIGID, *RIGS])
        raise UserError(f"{kind} files are not supported; use one of {known}")
    with parsing(path):
        return checked(RIGID[suffix](path))


def read_rig(path: Path, up_axis: bool = True, clips: bool = True) -> Rig:
    """`up_axis` says whether to heed COLLADA's, and `clips` whether to read any."""
    with parsing(path):
        if path.suffix.lower() == ".dae":
            return collada_rig(path, up_axis, clips)
        return gltf_rig(path, clips)


_awaiting_model: dict[Path, tuple[tuple[int, int], Repertoire]] = {}
"""Files in which nothing travels, each with its size and time of change, until its model is made.

A scenario looks for travellers when it is checked, and another `Reader` makes its models later.
"""


def _repertoire(path: Path, clips: bool) -> tuple[tuple[int, int], Repertoire]:
    status, kept = path.stat(), _awaiting_model.pop(path.resolve(), None)
    stamp = status.st_size, status.st_mtime_ns
    return kept if kept and kept[0] == stamp else (stamp, Repertoire(read_rig(path, clips=clips)))


class Reader:
    """Reads each file once, however many objects name it and however they play it."""

    def __init__(self) -> None:
        self._rigid, self._repertoire = cache(read_rigid), cache(_repertoire)
        self.model, self.part_groups = cache(self._model), cache(self._part_groups)

    def _model(self, path: Path, animation: Animation, moved: bool) -> Model:
        """With its clips playing. `moved` says whether the object travels."""
        if path.suffix.lower() not in RIGS:
            return self._rigid(path)
        with parsing(path):
            _, repertoire = self._repertoire(path, animation.clip != ())
            model = checked(animate(repertoire, animation, moved))
            return Model(model.links, openmaterial_class(path))

    def _part_groups(self, path: Path, animation: Animation) -> list[PartGroup]:
        if path.suffix.lower() not in RIGS or animation.clip == ():
            return []
        with parsing(path):
            stamp, repertoire = self._repertoire(path, True)
            if part_groups := split_moving_parts(repertoire, animation):
                checked(at_rest(repertoire.rig))
            else:
                _awaiting_model[path.resolve()] = stamp, repertoire
            return part_groups
