"""Reading a table of numbers from a CSV file, as people and spreadsheets save one."""

import csv
import math
import re
from dataclasses import dataclass, field
from itertools import chain, repeat
from pathlib import Path
from statistics import median_low

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.user_files import read_text
from radar_sim_ros.errors import UserError

SEPARATORS = ";\t|, "
SAMPLE = 50
"""The separator is detected from this many lines at the end, which hold no title."""
MAX_TABLE_BYTES = 200 * 2**20
MAX_CELLS = 50_000_000
"""Rows times columns, the empty cells at the ends of rows included."""
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
"""A number whose comma could be either a decimal mark or a thousands separator."""
SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]|#{3,}")
UNIT = re.compile(r"[(\[].*[)\]]|[mun]?s|[mck]?m|ft|m/s|deg|°|rad|dbi?|-|")


class NoNumbersError(UserError):
    """A file has no row of numbers."""


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    names: tuple[str, ...]
    """The column names, in lower case; empty if there is no header."""
    values: Floats
    """(rows, columns); NaN where a cell holds no number. `column` refuses those."""
    lines: Ints
    """(rows,) each row's line in the file, from 1."""
    faults: dict[int, str]
    """For each column with a cell that is not a number, the error message for that cell."""
    sparse: frozenset[int]
    """The columns whose only faults are cells that are empty or say NaN."""
    titles: tuple[tuple[str, ...], ...] = ()
    """The rows above the header, in lower case."""
    words: dict[int, list[str]] = field(default_factory=dict)
    """The cells, as written, of each column in `faults`."""

    def column(self, key: int | str, gaps: bool = False) -> Floats:
        """(rows,) the column of that name or index; with `gaps`, its empty cells are NaN."""
        if isinstance(key, str):
            if self.names.count(key) != 1:
                problem = "more than one" if key in self.names else "no"
                found = f"the header has {', '.join(self.names)}" if self.names else "add a header"
                raise UserError(f"{self.path}: {problem} column is named '{key}'; {found}")
            key = self.names.index(key)
        if key >= self.values.shape[1]:
            raise UserError(f"{self.path}: needs {key + 1} columns, has {self.values.shape[1]}")
        if key in self.faults and not (gaps and key in self.sparse):
            raise UserError(f"{self.path}: {self.faults[key]}")
        return self.values[:, key]


def read_table(path: Path) -> Table:
    """Read a table, skipping titles above it, empty rows and lines that start with #."""
    lines, rows = _rows(path)
    numbers = [[_number(cell) for cell in row] for row in rows]
    counts = [
        0 if _is_comment(row) else sum(map(math.isfinite, parsed))
        for row, parsed in zip(rows, numbers, strict=True)
    ]
    if not any(counts):
        raise NoNumbersError(f"{path}: holds no rows of numbers")
    usual = median_low(count for count in counts if count)
    first = _first_full_row(rows, counts, usual)
    # A row with a typo must be refused later, not taken for a title.
    while first and counts[first - 1] and len(rows[first - 1]) >= usual:
        first -= 1
    names, place = _header(rows[:first], usual)
    # Rows with gaps may come first, as in a log of several topics or of a body not yet seen.
    while names and first > place + 1 and _only_numbers(rows[first - 1]):
        first -= 1
    titles = tuple(tuple(cell.lower() for cell in row) for row in rows[:place])
    kept = [n for n in range(first, len(rows)) if not _is_comment(rows[n])]
    lines, rows = [lines[n] for n in kept], [rows[n] for n in kept]

    width = len(names) or len(rows[0])
    if len(rows) * width > MAX_CELLS:
        raise UserError(
            f"{path}: {len(rows):,} rows of {width:,} columns are over the limit of "
            f"{MAX_CELLS:,} cells"
        )
    values = np.full((len(rows), width), np.nan)
    for line, target, n in zip(lines, values, kept, strict=True):
        if len(numbers[n]) > width:
            raise UserError(
                f"{path}: line {line}: has {len(numbers[n])} cells, and the "
                f"{'header' if names else 'first row'} {width}; are decimal commas unquoted?"
            )
        target[: len(numbers[n])] = numbers[n]
    finite = np.isfinite(values)
    _refuse_ambiguous_commas(path, lines, rows, finite.all(axis=0).nonzero()[0].tolist())
    faults, sparse, words = {}, set(), {}
    for column in np.flatnonzero(~finite.all(axis=0)).tolist():
        invalid = np.flatnonzero(~finite[:, column]).tolist()
        words[column] = ["".join(row[column : column + 1]) for row in rows]
        cells = {n: words[column][n] for n in invalid}
        n, cell = max(cells.items(), key=lambda item: not _is_gap(item[1]))
        if _is_gap(cell):
            sparse.add(column)
        name = f"'{names[column]}'" if names else column + 1
        faults[column] = f"line {lines[n]}: column {name} needs a number, got {cell!r:.40}"
    values = np.where(finite, values, np.nan)
    return Table(path, names, values, np.array(lines), faults, frozenset(sparse), titles, words)


def _first_full_row(rows: list[list[str]], counts: list[int], usual: int) -> int:
    """Return the index of the first full row of numbers.

    A title may hold as many numbers as a data row, so the first cell is compared too.
    """
    full = [n for n, count in enumerate(counts) if count >= usual]
    numbered = math.isfinite(_number(rows[full[-1]][0]))
    return next(n for n in full if not numbered or math.isfinite(_number(rows[n][0])))


def _is_gap(cell: str) -> bool:
    return cell.lower() in ("", "nan", "-nan")


def _only_numbers(row: list[str]) -> bool:
    return all(_is_gap(cell) or math.isfinite(_number(cell)) for cell in row)


def _rows(path: Path) -> tuple[list[int], list[list[str]]]:
    """Return the line numbers and cells of the non-empty rows, less trailing empty cells."""
    source = read_text(path, MAX_TABLE_BYTES).split("\n")
    sample = [line for line in source if line.strip()][-SAMPLE:]
    try:
        separator = max(SEPARATORS, key=lambda mark: _separator_score(sample, mark))
        reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
        numbered = [(reader.line_num, _trimmed(row)) for row in reader]
    except csv.Error as error:
        raise UserError(f"{path}: not valid CSV: {error}") from None
    return [line for line, row in numbered if row], [row for _, row in numbered if row]


def _separator_score(lines: list[str], separator: str) -> tuple[int, int]:
    """Score a separator. The right one gives the most numbers and the fewest other cells."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    cells = [cell for row in rows for cell in row]
    return sum(math.isfinite(_number(cell)) for cell in cells), -len(cells)


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not (row[1:] and SPREADSHEET_ERROR.fullmatch(row[0]))


def _header(above: list[list[str]], columns: int) -> tuple[tuple[str, ...], int]:
    """Return the column names and their row's index. NumPy writes that row as a comment.

    A row of units below it is merged into the names, as in `time (ms)`.
    """
    units: list[str] = []
    worded = [n for n, row in enumerate(above) if not _only_numbers(row)]
    for place in sorted(reversed(worded), key=lambda n: _is_comment(above[n])):
        row = above[place]
        cells = [cell.lstrip("# ").lower() for cell in (row[1:] if row[0] == "#" else row)]
        if not units and all(map(UNIT.fullmatch, cells)):
            units = [cell.strip("()[]-") for cell in cells]
        elif len(cells) >= columns:
            named = zip(cells, chain(units, repeat("")), strict=False)
            names = (f"{n} ({u})" if u and not n.endswith(f"_{u}") else n for n, u in named)
            return tuple(names), place
    return (tuple(units), worded[-1]) if any(units) else ((), 0)


def _refuse_ambiguous_commas(
    path: Path, lines: list[int], rows: list[list[str]], columns: list[int]
) -> None:
    """Raise if the commas in the numbers could be thousands separators."""
    commas = [(n, row[c]) for n, row in enumerate(rows) for c in columns if "," in row[c]]
    if commas and (
        all(GROUPED.fullmatch(cell) for _, cell in commas)
        or any("." in row[c] for row in rows for c in columns)
    ):
        raise UserError(
            f"{path}: line {lines[commas[0][0]]}: cannot tell whether the comma in "
            f"'{commas[0][1]}' marks decimals or thousands; use decimal points and no grouping"
        )
