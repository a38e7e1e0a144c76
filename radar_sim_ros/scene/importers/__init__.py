"""Readers that turn a file into a `Model`. Errors give the cause; the caller names the file."""

from functools import cache
from pathlib import Path

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.checks import checked, parsing
from radar_sim_ros.scene.importers.collada import collada_rig
from radar_sim_ros.scene.importers.gltf import gltf_rig
from radar_sim_ros.scene.importers.moving_parts import PartGroup, split_moving_parts
from radar_sim_ros.scene.importers.obj import read_obj
from radar_sim_ros.scene.importers.opendrive import MAP_SUFFIX, read_opendrive
from radar_sim_ros.scene.importers.openmaterial import openmaterial_class
from radar_sim_ros.scene.importers.playback import Animation, ClipLibrary, animate, at_rest
from radar_sim_ros.scene.importers.ply import read_ply
from radar_sim_ros.scene.importers.rig import Rig
from radar_sim_ros.scene.importers.sionna_xml import read_sionna_scene
from radar_sim_ros.scene.importers.stl import read_stl
from radar_sim_ros.scene.model import Model

RIGID = {
    ".obj": read_obj,
    ".stl": read_stl,
    ".ply": read_ply,
    ".xml": read_sionna_scene,
    MAP_SUFFIX: read_opendrive,
}
WITH_MATERIALS = (".xml", MAP_SUFFIX)
"""The suffixes of the formats whose parts come with radio materials."""
RIGS = (".gltf", ".glb", ".dae")
"""The suffixes of the formats that can hold animation clips."""
UNSUPPORTED = {".blend": "Blender", ".fbx": "FBX", ".bvh": "BVH animation"}


def read_rigid(path: Path) -> Model:
    suffix = path.suffix.lower()
    if suffix not in RIGID:
        kind, known = UNSUPPORTED.get(suffix, f"'{suffix}'"), ", ".join([*RIGID, *RIGS])
        raise UserError(f"{kind} files are not supported; use one of {known}")
    with parsing(path):
        return checked(RIGID[suffix](path))


def read_rig(path: Path, up_axis: bool = True, clips: bool = True) -> Rig:
    """Read a glTF or COLLADA file. `up_axis` applies COLLADA's up axis; `clips` reads clips."""
    with parsing(path):
        if path.suffix.lower() == ".dae":
            return collada_rig(path, up_axis, clips)
        return gltf_rig(path, clips)


_parsed_files: dict[Path, tuple[tuple[int, int], ClipLibrary]] = {}
"""Parsed files with no moving bodies, with their size and mtime, until their model is built.

Validating a scenario parses a file to look for moving bodies. Keeping the result saves the `Reader`
that builds the models from parsing it again.
"""


def _library(path: Path, clips: bool) -> tuple[tuple[int, int], ClipLibrary]:
    status, kept = path.stat(), _parsed_files.pop(path.resolve(), None)
    stamp = status.st_size, status.st_mtime_ns
    return kept if kept and kept[0] == stamp else (stamp, ClipLibrary(read_rig(path, clips=clips)))


class Reader:
    """Reads each file once, however many objects use it and whichever clips they play."""

    def __init__(self) -> None:
        self._rigid, self._library = cache(read_rigid), cache(_library)
        self.model, self.part_groups = cache(self._model), cache(self._part_groups)

    def _model(self, path: Path, animation: Animation, moved: bool) -> Model:
        """Return a file's animated model. `moved` says whether the scenario moves the object."""
        if path.suffix.lower() not in RIGS:
            return self._rigid(path)
        with parsing(path):
            _, library = self._library(path, animation.clip != ())
            model = checked(animate(library, animation, moved))
            return Model(model.links, openmaterial_class(path))

    def _part_groups(self, path: Path, animation: Animation) -> list[PartGroup]:
        if path.suffix.lower() not in RIGS or animation.clip == ():
            return []
        with parsing(path):
            stamp, library = self._library(path, True)
            if part_groups := split_moving_parts(library, animation):
                checked(at_rest(library.rig))
            else:
                _parsed_files[path.resolve()] = stamp, library
            return part_groups
