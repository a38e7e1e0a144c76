"""JSON lists that are too long to hold in memory."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

Row = dict[str, Any]


class JsonList:
    def __init__(self, file: TextIO) -> None:
        self._file, self.length = file, 0

    def append(self, row: Row) -> None:
        self._file.write((",\n" if self.length else "\n") + json.dumps(row, allow_nan=False))
        self.length += 1


@contextmanager
def json_list(file: TextIO) -> Iterator[JsonList]:
    file.write("[")
    yield JsonList(file)
    file.write("\n]")
