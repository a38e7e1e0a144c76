"""A glTF 2.0 file's JSON and the arrays in its buffers."""

import base64
import json
import re
import struct
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np

from radar_sim_ros.base.user_files import read_bytes
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.checks import MAX_MESH_BYTES, MAX_TRIANGLES, check_count

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
USED_ATTRIBUTES = ("POSITION", "JOINTS_", "WEIGHTS_")
DRACO = "KHR_draco_mesh_compression"
SUPPORTED = (DRACO, "KHR_mesh_quantization", "EXT_mesh_gpu_instancing", "KHR_animation_pointer")
IGNORED_EXTENSIONS = re.compile(
    r"_(materials?|textures?|images?|lights?|techniques?|audio|xmp)(_|$)"
)
"""Matches the names of extensions that do not affect geometry."""
APPEARANCE = ("materials", "textures", "images", "samplers", "cameras")
GEOMETRY = ("scenes", "nodes", "meshes", "skins", "animations", "accessors", "bufferViews")


class GltfFile:
    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        text, self._binary = _chunks(path.read_bytes())
        self.json = json.loads(text.decode("utf-8-sig", errors="replace").rstrip("\0"))
        version = str(self.json["asset"]["version"])
        if not version.startswith("2"):
            raise UserError(f"is glTF {version}, which is not supported; export it as glTF 2.0")
        _refuse(
            [name for name in self.json.get("extensionsRequired", ()) if self._is_unsupported(name)]
        )
        self._buffer = cache(self._read_buffer)

    def array(self, index: int) -> Any:
        """Return an accessor as (count, width): floats if it is normalised, otherwise as stored."""
        accessor = self.json["accessors"][index]
        dtype = np.dtype(COMPONENTS[accessor["componentType"]])
        shape = accessor["count"], WIDTHS[accessor["type"]]
        if shape[0] > 3 * MAX_TRIANGLES:
            raise UserError(f"accessor {index} is past the limit of {MAX_TRIANGLES:,} triangles")
        stored = "bufferView" in accessor
        values = self._view(accessor, dtype, shape) if stored else np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            kind = np.dtype(COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._view(sparse["indices"], kind, (sparse["count"], 1))[:, 0]
            values = values.copy()
            values[rows] = self._view(sparse["values"], dtype, (sparse["count"], shape[1]))
        return _normalised(values, accessor)

    def primitive(self, stated: Any) -> tuple[Callable[[str], Any], Any]:
        """Return a function that reads a primitive's attributes, and its Draco triangles if any."""
        accessors, draco = stated["attributes"], stated.get("extensions", {}).get(DRACO)
        used = [index for name, index in accessors.items() if name.startswith(USED_ATTRIBUTES)]
        used += [stated["indices"]] if "indices" in stated else []
        # A file may hold the plain arrays as well, and those have lost no precision.
        if not draco or all("bufferView" in self.json["accessors"][index] for index in used):
            return lambda name: self.array(accessors[name]), None
        import DracoPy

        if "indices" in stated:
            check_count(self.json["accessors"][stated["indices"]]["count"] // 3)
        mesh = DracoPy.decode(bytes(self._bytes(draco["bufferView"])))

        def attribute(name: str) -> Any:
            if name not in draco["attributes"]:
                return self.array(accessors[name])
            if not (found := mesh.get_attribute_by_unique_id(draco["attributes"][name])):
                raise UserError(f"has Draco data that lacks its attribute {name}")
            return _normalised(found["data"], self.json["accessors"][accessors[name]])

        return attribute, getattr(mesh, "faces", np.zeros((0, 3), int))

    def floats(self, index: int) -> Any:
        return self.array(index).astype(float)

    def _is_unsupported(self, extension: str) -> bool:
        if extension in SUPPORTED or IGNORED_EXTENSIONS.search(extension):
            return False
        appearance, geometry = (
            json.dumps(extension) in json.dumps([self.json.get(key) for key in keys])
            for keys in (APPEARANCE, GEOMETRY)
        )
        return geometry or not appearance

    def _bytes(self, index: int) -> memoryview:
        view = self.json["bufferViews"][index]
        data = self._buffer(view["buffer"])[view.get("byteOffset", 0) :][: view["byteLength"]]
        if len(data) < view["byteLength"]:
            raise UserError(f"is cut short: buffer {view['buffer']} ends inside its data")
        return data

    def _view(self, accessor: Any, dtype: np.dtype, shape: tuple[int, int]) -> Any:
        view, data = (
            self.json["bufferViews"][accessor["bufferView"]],
            self._bytes(accessor["bufferView"]),
        )
        strides = view.get("byteStride") or shape[1] * dtype.itemsize, dtype.itemsize
        return np.ndarray(shape, dtype, data, accessor.get("byteOffset", 0), strides)

    def _read_buffer(self, index: int) -> memoryview:
        uri = self.json["buffers"][index].get("uri")
        if uri is None:
            # With meshopt, a buffer without a URI is a placeholder for the decompressed data.
            extensions = self.json["buffers"][index].get("extensions", ())
            _refuse([name for name in extensions if "meshopt" in name])
            return self._binary
        if uri.startswith("data:"):
            return memoryview(base64.b64decode(uri.partition(",")[2]))
        address = urlsplit(uri)
        if address.scheme not in ("", "file") or address.netloc:
            raise UserError(f"needs '{uri}', which is not fetched; save it beside the file")
        path = self._folder / unquote(uri.removeprefix("file://"))
        if not path.is_file():
            raise UserError(f"needs the buffer '{uri}', and there is no file {path}")
        return memoryview(read_bytes(path, MAX_MESH_BYTES))


def _refuse(extensions: list[str]) -> None:
    if extensions:
        names = " and ".join(extensions)
        raise UserError(f"needs {names}, which is not supported; export it without")


def _normalised(values: Any, accessor: Any) -> Any:
    if not accessor.get("normalized"):
        return values
    # Draco has already scaled the signed integers that it knows to be normalised.
    if values.dtype.kind == "f" and np.abs(values).max(initial=0) <= 1:
        return values
    return np.maximum(values / np.iinfo(COMPONENTS[accessor["componentType"]]).max, -1.0)


def _chunks(data: bytes) -> tuple[bytes, memoryview]:
    """Split a file into its JSON and, for a GLB, its binary buffer."""
    if not data.startswith(b"glTF"):
        return data, memoryview(b"")
    _, total, length = struct.unpack_from("<3I", data, 4)
    if len(data) < total:
        raise UserError(f"is cut short: it has {len(data)} of its {total} bytes")
    return data[20 : 20 + length], memoryview(data)[28 + length :]
