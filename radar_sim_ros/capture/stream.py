"""The bytes that a radar sent to a DCA1000, from files that may be split or hold whole packets."""

import re
import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice, pairwise, takewhile
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.settings import first_few
from radar_sim_ros.base.text import pluralise
from radar_sim_ros.errors import UserError

PART = re.compile(r"(.*_raw_)(\d+)(\.bin)", re.IGNORECASE)
"""The card's software starts a new file, with the next number, at each gigabyte."""
STUDIO_HEADER, UDP_HEADER = 14, 10
"""Bytes. Both have a sequence number and a count of the bytes sent before. mmWave Studio's has the
packet's length between them."""
PAYLOADS = (1456, 1462)
"""Bytes in a full packet, by the card's firmware."""
PACKETS_TESTED = 8
MAX_LOSS_RATIO = 100
"""Lost bytes per received byte, above which a packet header must be damaged."""


@dataclass(frozen=True, eq=False)
class Stream:
    """Pieces of files, in the order in which they were sent. Gaps between them are lost data."""

    files: list[Path]
    pieces: Ints
    """(pieces, 4) the start in the stream, the length, the file's index and the offset in it."""
    notes: list[str]
    """Remarks for the user, such as the number of lost packets."""

    @property
    def size(self) -> int:
        return int(self.pieces[-1, :2].sum())

    def read(self, start: int, size: int) -> bytearray:
        """Read bytes of the stream, with zeros in place of lost data."""
        data = bytearray(size)
        first, last = np.searchsorted(self.pieces[:, 0], [start + 1, start + size])
        pieces = self.pieces[max(first - 1, 0) : last]
        for index in np.unique(pieces[:, 2]):
            with self.files[index].open("rb") as file:
                for place, length, _, offset in pieces[pieces[:, 2] == index].tolist():
                    low, high = max(place, start), min(place + length, start + size)
                    file.seek(offset + low - place)
                    part = memoryview(data)[low - start : max(high, low) - start]
                    if file.readinto(part) < len(part):
                        raise UserError("was cut short while it was being read")
        return data


def parts_of(path: Path) -> list[Path]:
    """`NAME_Raw_0.bin` and the files that continue it. Any other file stands alone."""
    match = PART.fullmatch(path.name)
    if not match or int(match[2]):
        return [path]
    later = (path.with_name(f"{match[1]}{number}{match[3]}") for number in count(1))
    files = [path, *takewhile(Path.is_file, later)]
    if path.with_name(f"{match[1]}{len(files) + 1}{match[3]}").is_file():
        raise UserError(f"its part {match[1]}{len(files)}{match[3]} is missing")
    return files


def open_stream(path: Path, frame_size: int) -> Stream:
    files = parts_of(path)
    notes = [f"continued up to {files[-1].name}"] if len(files) > 1 else []
    for header, payload in ((STUDIO_HEADER, 0), *((UDP_HEADER, size) for size in PAYLOADS)):
        if _has_headers(path, header, payload):
            return _reassembled(files, header, payload, frame_size, notes)
    sizes = np.array([file.stat().st_size for file in files])
    pieces = np.column_stack([sizes.cumsum() - sizes, sizes, range(len(files)), 0 * sizes])
    return Stream(files, pieces, notes)


def _packets(path: Path, header: int, payload: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield each packet's sequence number, start in the stream, length and file offset."""
    size, offset = path.stat().st_size, header
    with path.open("rb") as file:
        while offset < size:
            file.seek(offset - header)
            fields = file.read(header)
            number, stated = struct.unpack_from("<II", fields)
            length = payload or stated
            if not 0 < length <= max(PAYLOADS):
                raise UserError(
                    f"{path.name} has a damaged packet header at byte {offset - header}"
                )
            yield number, int.from_bytes(fields[-6:], "little"), min(length, size - offset), offset
            offset += length + header


def _has_headers(path: Path, header: int, payload: int) -> bool:
    """Return whether two consecutive packets have consistent numbers and byte counts."""
    try:
        for one, other in pairwise(islice(_packets(path, header, payload), PACKETS_TESTED)):
            if 0 != other[1] - one[1] == (other[0] - one[0]) * max(one[2], other[2]):
                return True
    except UserError:
        pass
    return False


def _reassembled(
    files: list[Path], header: int, payload: int, frame_size: int, notes: list[str]
) -> Stream:
    table = array("q")
    for index, file in enumerate(files):
        for number, start, length, offset in _packets(file, header, payload):
            table.extend((number, start, length, index, offset))
    packets = np.frombuffer(table, np.int64).reshape(-1, 5)
    late = np.count_nonzero(packets[:, 1] < np.maximum.accumulate(packets[:, 1]))
    _, distinct = np.unique(packets[:, 1], return_index=True)
    numbers, pieces = packets[distinct, 0], np.asfortranarray(packets[distinct, 1:])
    starts, lengths = pieces[:, 0], pieces[:, 1]
    skipped = int(starts[0] // frame_size)
    starts -= skipped * frame_size
    ends = np.append(0, (starts + lengths)[:-1])
    if (
        (starts < ends).any()
        or (np.diff(numbers) < 1).any()
        or starts[-1] > MAX_LOSS_RATIO * lengths.sum()
    ):
        raise UserError("has damaged packet headers: their numbers and byte counts disagree")

    notes = [*notes, f"{pluralise(len(pieces), 'packet')} with {header}-byte headers"]
    if skipped:
        notes.append(f"starting at the radar's frame {skipped}")
    if late:
        notes.append(f"{late} out of order")
    if repeated := len(packets) - len(pieces):
        notes.append(f"{repeated} repeated and ignored")
    if len(gaps := np.flatnonzero(starts > ends)):
        lost = int(np.ceil((starts - ends)[gaps] / lengths.max()).sum())
        spans = (
            range(ends[gap] // frame_size, (starts[gap] - 1) // frame_size + 1) for gap in gaps
        )
        frames = [str(frame) for frame in sorted({frame for span in spans for frame in span})]
        noun = "frame" if len(frames) == 1 else "frames"
        notes.append(f"{lost} lost and filled with zeros in {noun} {first_few(frames, 10)}")
    return Stream(files, pieces, notes)
