"""ASAM OpenDRIVE maps, as one model of scenery in the map's own coordinates."""

import warnings
from collections import Counter
from functools import lru_cache
from pathlib import Path

from radar_sim_ros.base.user_files import size_fault
from radar_sim_ros.errors import SceneWarning, UserError
from radar_sim_ros.scene.importers.checks import checked, parsing
from radar_sim_ros.scene.importers.opendrive.kerbs import add_kerb_stones
from radar_sim_ros.scene.importers.opendrive.network import Network
from radar_sim_ros.scene.importers.opendrive.objects import add_objects
from radar_sim_ros.scene.importers.opendrive.parts import Parts
from radar_sim_ros.scene.importers.opendrive.reading import MAX_MAP_BYTES, parse_network
from radar_sim_ros.scene.importers.opendrive.signals import add_signals
from radar_sim_ros.scene.importers.opendrive.surfaces import add_structures, add_surfaces
from radar_sim_ros.scene.model import Model

MAP_SUFFIX = ".xodr"


def read_opendrive(path: Path) -> Model:
    return _reported(path.name, *_model_of(read_network(path)))


def opendrive_model(text: str, objects: bool = True) -> Model:
    """Return the model of a map that is given as text, with or without its objects and signals."""
    return checked(_reported("the map", *_model_of(parse_network(text), objects)))


def read_network(path: Path) -> Network:
    """Return a file's roads. Its model, its roadside and the objects on its lanes share them."""
    with parsing(path):
        if fault := size_fault(path, MAX_MAP_BYTES):
            raise UserError(fault)
        status = path.stat()
        return _network_in(path.resolve(), status.st_size, status.st_mtime_ns)


@lru_cache(4)
def _network_in(path: Path, size: int, modified: int) -> Network:
    return parse_network(path.read_bytes())


@lru_cache(4)
def _model_of(network: Network, objects: bool = True) -> tuple[Model, Counter[str]]:
    """Return the model, and what it lacks."""
    parts = Parts()
    for road in network.roads.values():
        add_surfaces(parts, road)
        add_structures(parts, road)
    add_kerb_stones(parts, network)
    if objects:
        for road in network.roads.values():
            add_objects(parts, road)
        add_signals(parts, network)
    return parts.model(), network.unread + parts.left_out


def _reported(name: str, model: Model, lacking: Counter[str]) -> Model:
    if lacking:
        listed = "; ".join(f"{what} ({count})" for what, count in lacking.items())
        message = f"{name} is built without these: {listed}. Add any that matter as objects"
        warnings.warn(message, SceneWarning, stacklevel=3)
    return model
