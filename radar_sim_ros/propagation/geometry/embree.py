"""The few calls of Embree 3 that build trees, in the copy of it that comes with Mitsuba."""

import ctypes
import weakref
from ctypes import c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import mi

TRIANGLES, INSTANCE = 0, 121
INDEX_BUFFER, VERTEX_BUFFER = 0, 1
UINT3, FLOAT3, FLOAT3X4_COLUMN_MAJOR = 0x5003, 0x9003, 0x9234
LOW_QUALITY, MEDIUM_QUALITY, REFIT = 0, 1, 3
DYNAMIC = 1
OUT_OF_MEMORY = 4
MAX_SPLIT_FACES = 500_000
"""Mitsuba's scenes split long triangles, which takes too much time and memory with more faces."""

# PyDLL keeps the GIL. Winning it back after each short call would take far longer than the call.
_library = ctypes.PyDLL(str(Path(mi.__file__).with_name("libembree3.so")))
_DEVICE, _SCENE, _GEOMETRY = "PNS_11RTCDeviceTyE", "PNS_10RTCSceneTyE", "PNS_13RTCGeometryTyE"
_BUFFER, _FORMAT, _QUALITY = "NS_13RTCBufferTypeE", "NS_9RTCFormatE", "NS_15RTCBuildQualityE"


def _function(name: str, *parameters: str, returns: Any = None) -> Any:
    """Mitsuba compiles Embree in its C++ namespace, so a symbol spells its parameters' types."""
    function = _library[f"_ZN7mitsuba{len(name) + 3}rtc{name}E{''.join(parameters)}"]
    kinds: dict[str, Any] = {"P": c_void_p, "m": c_size_t}
    function.argtypes = [kinds.get(parameter[0], c_uint) for parameter in parameters]
    function.restype = returns
    return function


_get_device = _function("GetSceneDevice", _SCENE, returns=c_void_p)
_get_error = _function("GetDeviceError", _DEVICE, returns=c_uint)
_new_scene = _function("NewScene", _DEVICE, returns=c_void_p)
_retain_scene, _release_scene = _function("RetainScene", _SCENE), _function("ReleaseScene", _SCENE)
_set_flags = _function("SetSceneFlags", _SCENE, "NS_13RTCSceneFlagsE")
_set_scene_quality = _function("SetSceneBuildQuality", _SCENE, _QUALITY)
_commit_scene = _function("CommitScene", _SCENE)
_new_geometry = _function("NewGeometry", _DEVICE, "NS_15RTCGeometryTypeE", returns=c_void_p)
_release_geometry = _function("ReleaseGeometry", _GEOMETRY)
_attach = _function("AttachGeometryByID", _SCENE, _GEOMETRY, "j")
_detach = _function("DetachGeometry", _SCENE, "j")
_commit_geometry = _function("CommitGeometry", _GEOMETRY)
_set_geometry_quality = _function("SetGeometryBuildQuality", _GEOMETRY, _QUALITY)
_new_buffer = _function(
    "SetNewGeometryBuffer", _GEOMETRY, _BUFFER, "j", _FORMAT, "m", "m", returns=c_void_p
)
_update_buffer = _function("UpdateGeometryBuffer", _GEOMETRY, _BUFFER, "j")
_set_instanced_scene = _function("SetGeometryInstancedScene", _GEOMETRY, _SCENE)
_set_transform = _function("SetGeometryTransform", _GEOMETRY, "j", _FORMAT, "PKv")
_commit_instance = _function("CommitGeometry", _GEOMETRY)
# These two are called for every instance, with arguments that are converted once.
_set_transform.argtypes = _commit_instance.argtypes = None


class Scene:
    """A reference to an Embree scene. No kernel may be casting in it while it changes."""

    def __init__(self, address: int) -> None:
        _retain_scene(address)
        weakref.finalize(self, _release_scene, address).atexit = False
        self._address, self._device = address, _get_device(address)
        self._geometries: dict[int, int] = {}

    def new_scene(self) -> "Scene":
        """Return an empty scene, of which this one can hold instances."""
        scene = Scene(address := _new_scene(self._device))
        _release_scene(address)
        return scene

    def set_mesh(self, vertices: Floats, faces: Ints, deforms: bool = False) -> None:
        """Give an empty scene its only mesh, and build its tree."""
        geometry = self._add(0, TRIANGLES)
        self._vertices = self._buffer(geometry, VERTEX_BUFFER, FLOAT3, len(vertices), np.float32)
        self._vertices[:] = vertices
        self._buffer(geometry, INDEX_BUFFER, UINT3, len(faces), np.uint32)[:] = faces
        if deforms:
            _set_flags(self._address, DYNAMIC)
            _set_scene_quality(self._address, LOW_QUALITY)
            _set_geometry_quality(geometry, REFIT)
        elif len(faces) > MAX_SPLIT_FACES:
            _set_scene_quality(self._address, MEDIUM_QUALITY)
        _commit_geometry(geometry)
        self.commit()

    def deform(self, vertices: Floats) -> None:
        """Move the mesh's vertices. The tree keeps the branches that `set_mesh` gave it."""
        self._vertices[:] = vertices
        _update_buffer(self._geometries[0], VERTEX_BUFFER, 0)
        _commit_geometry(self._geometries[0])
        self.commit()

    def add_instance(self, number: int, scene: "Scene") -> None:
        _set_instanced_scene(self._add(number, INSTANCE), scene._address)

    def remove(self, number: int) -> None:
        del self._geometries[number]
        _detach(self._address, number)

    def choose_instances(self, numbers: list[int]) -> None:
        """Say in which order `place` takes the instances."""
        self._poses = np.zeros((len(numbers), 4, 3), np.float32)
        first, stride = self._poses.ctypes.data, 12 * self._poses.itemsize
        self._instances = [
            (c_void_p(self._geometries[number]), c_void_p(first + row * stride))
            for row, number in enumerate(numbers)
        ]

    def place(self, poses: Floats) -> None:
        """Give the instances their (instances, 4, 3) axes and origins, and build the tree."""
        self._poses[:] = poses
        for geometry, pose in self._instances:
            _set_transform(geometry, 0, FLOAT3X4_COLUMN_MAJOR, pose)
            _commit_instance(geometry)
        self.commit()

    def commit(self) -> None:
        _commit_scene(self._address)
        self._check()

    def _add(self, number: int, kind: int) -> int:
        geometry: int = _new_geometry(self._device, kind)
        _attach(self._address, geometry, number)
        self._check()
        _release_geometry(geometry)
        self._geometries[number] = geometry
        return geometry

    def _buffer(self, geometry: int, kind: int, form: int, rows: int, dtype: Any) -> np.ndarray:
        address = _new_buffer(geometry, kind, 0, form, 12, rows)
        self._check()
        content = memoryview((ctypes.c_char * (12 * rows)).from_address(address))
        return np.ndarray((rows, 3), dtype, content)

    def _check(self) -> None:
        if code := _get_error(self._device):
            raise (MemoryError if code == OUT_OF_MEMORY else RuntimeError)(f"Embree error {code}")
