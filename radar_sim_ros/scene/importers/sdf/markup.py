"""XML elements that know their file and line, and the values that SDF and URDF write in them."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

import numpy as np

from radar_sim_ros.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.motion import MAX_COORDINATE
from radar_sim_ros.user_files import read_text

MAX_XML_BYTES = 64 * 2**20
NOT_CONTENT = re.compile(r"<!--.*?(?:-->|\Z)|<\?xml\s[^>]*>", re.DOTALL)
"""Gazebo's parser allows `--` in a comment and a comment before the declaration; expat does not."""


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

    def first(self, tag: str) -> "Element":
        """The first such child, which is the one that Gazebo reads, or else an empty one."""
        return next(iter(self.all(tag)), None) or Element(tag, {}, self.file, self.line)

    def value(self, attribute: str | None = None) -> str:
        return self.get(attribute) if attribute else self.text.strip()

    def numbers(self, default: tuple[float, ...], attribute: str | None = None) -> Floats:
        """As many numbers as `default` has, from the text or from an attribute."""
        text = self.value(attribute)
        try:
            values = np.array([float(word) for word in text.split()] or default, float)
        except ValueError:
            values = np.zeros(0)
        if len(values) != len(default) or not np.isfinite(values).all():
            wanted = "a number" if len(default) == 1 else f"{len(default)} numbers between spaces"
            where = f" in {attribute}" if attribute else ""
            raise self.error(f"needs {wanted}{where}, got '{text:.80}'")
        if np.abs(values).max() > MAX_COORDINATE:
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
    """The root element of a file, after xacro if the file uses that."""
    text = read_text(path, MAX_XML_BYTES)
    text = NOT_CONTENT.sub(lambda match: "\n" * match[0].count("\n"), text)
    if path.suffix.lower() == ".xacro" or "<xacro:" in text:
        return _parse(_expand_macros(path), path, numbered=False)
    return _parse(text, path, numbered=True)


def _expand_macros(path: Path) -> str:
    import xacro

    try:
        return str(xacro.process_file(str(path)).documentElement.toxml())
    except Exception as error:  # It evaluates the file's own expressions.
        cure = "; $(find) needs a sourced ROS workspace" * ("ament_index" in str(error))
        raise UserError(f"{path}: xacro failed: {error}{cure}") from None


def _parse(text: str, path: Path, numbered: bool) -> Element:
    # Without namespaces, as Gazebo's files use prefixes that they never declare.
    parser = expat.ParserCreate()
    stack = [Element("", {}, path, None)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, path, parser.CurrentLineNumber if numbered else None)
        stack[-1].children.append(element)
        stack.append(element)

    def characters(data: str) -> None:
        if not stack[-1].children:
            stack[-1].text += data

    parser.buffer_text = True
    parser.StartElementHandler, parser.CharacterDataHandler = start, characters
    parser.EndElementHandler = lambda _: stack.pop()
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise UserError(f"{path}: not valid XML in UTF-8: {error}") from None
    return stack[0].children[0]
