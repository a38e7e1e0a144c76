"""XML elements that know their file and line, and the values that SDF and URDF write in them."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.user_files import read_text
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.motion import MAX_COORDINATE

MAX_XML_BYTES = 64 * 2**20
NAME = r"[^\s<>/=\"'!?]+"
ATTRIBUTE = re.compile(
    rf"""\s*({NAME})\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s<>/"']+)(?=[\s/>]|\Z)|(?=[/>]|\Z))"""
)
TOKEN = re.compile(
    rf"""(?P<text>[^<]+)
    | <!--.*?(?:-->|\Z)
    | <!\[CDATA\[(?P<literal>.*?)(?:]]>|\Z)
    | <[!?][^>]*>?
    | </(?P<end>{NAME})(?:\s[^<>]*)?>
    | <\s*(?P<start>{NAME})(?=[\s/>])(?P<attributes>(?:{ATTRIBUTE.pattern})*)\s*(?P<empty>/)?>
    | (?P<stray><)""",
    re.DOTALL | re.VERBOSE,
)
ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});")


@dataclass(eq=False)
class Element:
    tag: str
    attributes: dict[str, str]
    file: Path
    line: int | None
    """None in the output of xacro."""
    text: str = ""
    children: list["Element"] = field(default_factory=list)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else str(self.file)

    @property
    def name(self) -> str:
        if not self.get("name"):
            raise self.error("needs a name")
        return self.get("name")

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.place}: <{self.tag}> {problem}")

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute, "").strip()

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def descendants(self) -> Iterator["Element"]:
        """Yield all descendants in document order."""
        pending = self.children[::-1]
        while pending:
            yield (element := pending.pop())
            pending += element.children[::-1]

    def first(self, tag: str) -> "Element":
        """Return the first child with this tag, as Gazebo does, or else an empty element."""
        return next(iter(self.all(tag)), None) or Element(tag, {}, self.file, self.line)

    def value(self, attribute: str | None = None) -> str:
        return self.get(attribute) if attribute else self.text.strip()

    def numbers(
        self, default: tuple[float, ...], attribute: str | None = None, falls: bool = False
    ) -> Floats:
        """Parse as many numbers as `default` has, from the text or from an attribute.

        With `falls`, the third is a height, which may be below the coordinate limit.
        """
        text = self.value(attribute)
        try:
            values = np.array([float(w.removesuffix(",")) for w in text.split()] or default, float)
        except ValueError:
            values = np.zeros(0)
        if len(values) != len(default) or not np.isfinite(values).all():
            wanted = "a number" if len(default) == 1 else f"{len(default)} numbers between spaces"
            where = f" in {attribute}" if attribute else ""
            raise self.error(f"needs {wanted}{where}, got '{text:.80}'")
        within = np.abs(values) <= MAX_COORDINATE
        if falls and values[2] < -MAX_COORDINATE:
            values[2], within[2] = -10 * MAX_COORDINATE, True
        if not within.all():
            raise self.error(f"has a number over the limit of {MAX_COORDINATE:g}: '{text:.80}'")
        return values

    def number(self, default: float, attribute: str | None = None) -> float:
        return float(self.numbers((default,), attribute)[0])

    def flag(self, default: bool = False, attribute: str | None = None) -> bool:
        text = self.value(attribute).lower()
        if text not in ("", "true", "false", "1", "0"):
            raise self.error(f"needs true or false, got '{text:.80}'")
        return text in ("true", "1") if text else default


def read_markup(path: Path) -> Element:
    """Return the root element of a file."""
    return parse(read_text(path, MAX_XML_BYTES), path)


def parse(text: str, path: Path, numbered: bool = True) -> Element:
    """Parse `text` from `path` and return its root. With `numbered`, elements record their line.

    Gazebo reads its files with TinyXML or TinyXML-2, and many of them are not valid XML. This takes
    what either takes: unquoted attributes, a bare `&`, `--` in a comment, undeclared prefixes and
    anything before or after the root. Like them, it expands no entities that a DOCTYPE declares.
    """
    opened: list[tuple[Element, list[str]]] = []
    line = 1
    for token in TOKEN.finditer(text):
        if token["stray"]:
            found = text[token.start() :].partition("\n")[0]
            raise UserError(f"{path}:{line}: not valid XML: cannot read the tag {found!r:.80}")
        if token["start"]:
            pairs = [(m[1], m[2] or m[3] or m[4]) for m in ATTRIBUTE.finditer(token["attributes"])]
            attributes = {key: _unescaped(value or "") for key, value in pairs}
            element = Element(token["start"], attributes, path, line if numbered else None)
            if len(attributes) < len(pairs):
                raise element.error("has the same attribute twice")
            if opened:
                opened[-1][0].children.append(element)
            opened.append((element, []))
        elif opened and not opened[-1][0].children:
            opened[-1][1].append(token["literal"] or _unescaped(token["text"] or ""))
        if opened and (token["empty"] or token["end"]):
            element, words = opened.pop()
            if token["end"] and token["end"] != element.tag:
                raise element.error(f"is not valid XML: line {line} ends it with </{token['end']}>")
            element.text = "".join(words)
            if not opened:
                return element
        line += token[0].count("\n")
    if opened:
        raise opened[-1][0].error(f"is not valid XML: it is still open at the end, in line {line}")
    raise UserError(f"{path}: not valid XML: it holds no element")


def _unescaped(text: str) -> str:
    return ENTITY.sub(lambda match: html.unescape(match[0]), text)
