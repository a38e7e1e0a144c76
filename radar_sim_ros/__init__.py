"""A ray-traced MIMO FMCW radar simulator for ROS 2.

The public names are imported on first use, since only `Simulator` needs the ray tracer.
"""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from radar_sim_ros.dataset.reader import Dataset as Dataset
    from radar_sim_ros.errors import SceneWarning as SceneWarning
    from radar_sim_ros.errors import UserError as UserError
    from radar_sim_ros.frame import Frame as Frame
    from radar_sim_ros.inputs.adapters import InputAdapter as InputAdapter
    from radar_sim_ros.inputs.adapters import add_input_adapter as add_input_adapter
    from radar_sim_ros.inputs.updates import ObjectList as ObjectList
    from radar_sim_ros.inputs.updates import ObjectUpdate as ObjectUpdate
    from radar_sim_ros.inputs.updates import Sample as Sample
    from radar_sim_ros.inputs.updates import Transforms as Transforms
    from radar_sim_ros.pipeline.posed_scene import PosedScene as PosedScene
    from radar_sim_ros.pipeline.stages import FrameData as FrameData
    from radar_sim_ros.processing.processor import Processor as Processor
    from radar_sim_ros.processing.settings import ProcessingSettings as ProcessingSettings
    from radar_sim_ros.products import Product as Product
    from radar_sim_ros.products import add_product as add_product
    from radar_sim_ros.propagation.paths import Interaction as Interaction
    from radar_sim_ros.propagation.paths import Paths as Paths
    from radar_sim_ros.recording.recording import Recording as Recording
    from radar_sim_ros.scenario.scenario import Scenario as Scenario
    from radar_sim_ros.scenario.scenario import load_scenario as load_scenario
    from radar_sim_ros.sensor import Sensor as Sensor
    from radar_sim_ros.sensor import load_sensor as load_sensor
    from radar_sim_ros.simulator import Simulator as Simulator
    from radar_sim_ros.synthesis.receiver import synthesise as synthesise

# colcon generates radar_sim_ros.msg in another folder of the same name.
__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "0.6.0"

_MODULES = {
    "Dataset": "dataset.reader",
    "Frame": "frame",
    "FrameData": "pipeline.stages",
    "InputAdapter": "inputs.adapters",
    "Interaction": "propagation.paths",
    "ObjectList": "inputs.updates",
    "ObjectUpdate": "inputs.updates",
    "Paths": "propagation.paths",
    "PosedScene": "pipeline.posed_scene",
    "ProcessingSettings": "processing.settings",
    "Processor": "processing.processor",
    "Product": "products",
    "Recording": "recording.recording",
    "Sample": "inputs.updates",
    "Scenario": "scenario.scenario",
    "SceneWarning": "errors",
    "Sensor": "sensor",
    "Simulator": "simulator",
    "Transforms": "inputs.updates",
    "UserError": "errors",
    "add_input_adapter": "inputs.adapters",
    "add_product": "products",
    "load_scenario": "scenario.scenario",
    "load_sensor": "sensor",
    "synthesise": "synthesis.receiver",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
