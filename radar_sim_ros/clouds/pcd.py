"""The Point Cloud Library's `.pcd` files: `ascii`, `binary` and `binary_compressed`."""

import re
import struct
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Records
from radar_sim_ros.base.user_files import read_bytes
from radar_sim_ros.errors import UserError

MAX_PCD_BYTES = 200 * 2**20
DATA = re.compile(rb"^DATA[ \t]+(\w+)[ \t]*(?:\r?\n|\Z)", re.MULTILINE | re.IGNORECASE)


def read_pcd(path: Path) -> Records:
    content = read_bytes(path, MAX_PCD_BYTES)
    if not (data := DATA.search(content)):
        raise UserError(f"{path}: is not a PCD file, since it has no DATA line")
    lines = map(str.split, content[: data.start()].decode("utf-8-sig", "replace").splitlines())
    header = {words[0].upper(): words[1:] for words in lines if words}
    try:
        return _decode(header, data[1].decode().lower(), content[data.end() :])
    except KeyError as error:
        raise UserError(f"{path}: its header has no {error.args[0]} line") from None
    except (IndexError, TypeError, ValueError, struct.error):
        raise UserError(f"{path}: is truncated, or its data does not fit its header") from None


def _decode(header: dict[str, list[str]], encoding: str, body: bytes) -> Records:
    names, count = header["FIELDS"], int(header["POINTS"][0])
    lengths = [int(length) for length in header.get("COUNT", ["1"] * len(names))]
    fields = zip(names, header["TYPE"], header["SIZE"], lengths, strict=True)
    # Padding is named `_`, and may come several times.
    point = np.dtype(
        [
            (f"_{n}" if name == "_" else name, f"<{kind.lower()}{size}", (length,) * (length != 1))
            for n, (name, kind, size, length) in enumerate(fields)
        ]
    )
    if count < 0:
        raise ValueError
    if encoding == "binary" or not count:
        return np.frombuffer(body, point, count)
    if encoding == "ascii":
        numbers = np.array(body.split(), float).reshape(count, sum(lengths))
        return numbers.view([(n, float, point[n].shape) for n in point.names or ()])[:, 0]
    packed, size = struct.unpack_from("<II", body)
    if encoding != "binary_compressed" or not count * point.itemsize == size <= MAX_PCD_BYTES:
        raise ValueError
    # Compressed data holds all of one field, and then all of the next.
    by_field = np.dtype([(name, point[name], (count,)) for name in point.names or ()])
    stored = np.frombuffer(_lzf_decompress(body[8 : 8 + packed], size), by_field, 1)[0]
    points = np.empty(count, point)
    for name in point.names or ():
        points[name] = stored[name]
    return points


def _lzf_decompress(packed: bytes, size: int) -> bytearray:
    """A control byte under 32 starts a literal run. Any other copies from the earlier output."""
    output, place = bytearray(), 0
    while place < len(packed) and len(output) < size:
        control, place = packed[place], place + 1
        if control < 32:
            output += packed[place : place + control + 1]
            place += control + 1
            continue
        length = (control >> 5) + 2
        if control >> 5 == 7:
            length, place = length + packed[place], place + 1
        back, place = ((control & 31) << 8) + packed[place] + 1, place + 1
        if back > len(output):
            raise ValueError
        start = len(output) - back
        # A copy that is longer than its distance repeats itself.
        output += (output[start : start + length] * (length // back + 1))[:length]
    return output
