"""A glTF 2.0 file's JSON and the arrays in its buffers."""

import base64
import json
import struct
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.checks import MAX_MESH_BYTES, MAX_TRIANGLES
from radar_sim_ros.user_files import read_bytes

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
UNDERSTOOD = ("KHR_mesh_quantization", "EXT_mesh_gpu_instancing")
ONLY_FOR_THE_EYE = ("_materials_", "_texture_", "_lights_")


class GltfFile:
    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        text, self._binary = _chunks(path.read_bytes())
        self.json = json.loads(text)
        version = str(self.json["asset"]["version"])
        if not version.startswith("2"):
            raise UserError(f"is glTF {version}, which is not supported; export it as glTF 2.0")
        lacking = [
            name
            for name in self.json.get("extensionsRequired", ())
            if name not in UNDERSTOOD and not any(kind in name for kind in ONLY_FOR_THE_EYE)
        ]
        if lacking:
            raise UserError(
                f"needs {' and '.join(lacking)}, which is not supported; export it without"
            )
        self._buffer = cache(self._read_buffer)

    def array(self, index: int) -> Any:
        """An accessor as (count, width), of floats if it is normalised and else as stored."""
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
        if accessor.get("normalized"):
            return np.maximum(values / np.iinfo(dtype).max, -1.0)
        return values

    def floats(self, index: int) -> Any:
        return self.array(index).astype(float)

    def _view(self, user: Any, dtype: np.dtype, shape: tuple[int, int]) -> Any:
        view = self.json["bufferViews"][user["bufferView"]]
        data = self._buffer(view["buffer"])[view.get("byteOffset", 0) :][: view["byteLength"]]
        if len(data) < view["byteLength"]:
            raise UserError(f"is cut short: buffer {view['buffer']} ends inside its data")
        strides = view.get("byteStride") or shape[1] * dtype.itemsize, dtype.itemsize
        return np.ndarray(shape, dtype, data, user.get("byteOffset", 0), strides)

    def _read_buffer(self, index: int) -> memoryview:
        uri = self.json["buffers"][index].get("uri")
        if uri is None:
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


def _chunks(data: bytes) -> tuple[bytes, memoryview]:
    """The JSON, and the buffer that follows it in a GLB."""
    if not data.startswith(b"glTF"):
        return data, memoryview(b"")
    _, total, length = struct.unpack_from("<3I", data, 4)
    if len(data) < total:
        raise UserError(f"is cut short: it has {len(data)} of its {total} bytes")
    return data[20 : 20 + length], memoryview(data)[28 + length :]
