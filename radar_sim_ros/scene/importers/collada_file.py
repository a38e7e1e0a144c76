"""A COLLADA file's elements and arrays.

Only what is asked for is interpreted, so a fault in an image, a light or a colour does no harm.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.errors import UserError

ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["'](?!utf-?16)([\w-]+)""", re.IGNORECASE)
NOT_CONTENT = re.compile(r"<!--.*?(?:-->|\Z)|<\?xml\s[^<>]*>", re.DOTALL)
BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
CONTROL_CHARACTERS = re.compile(r"[\0-\b\v\f\x0e-\x1f]")
CUT_SHORT = (expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN)


class ColladaFile:
    def __init__(self, path: Path) -> None:
        self.root = _parsed(path.read_bytes())
        if self.root.tag != "COLLADA":
            raise UserError(f"is not COLLADA: its XML starts with <{self.root.tag}>")
        # Ids should be unique, but the FBX exporter gives a scene and a node the same one.
        self._elements = _by_kind_and_id(self.root.iter())
        self._children = cache(_by_kind_and_id)

    @cached_property
    def unit(self) -> float:
        """The file's unit of length, in metres."""
        unit = self.root.find("asset/unit")
        stated = "" if unit is None else unit.get("meter", "")
        return float(stated.replace(",", ".").strip() or 1) or 1.0

    def find(self, kind: str, url: str | None, scope: Element | None = None) -> Element | None:
        """Find an element by tag and id. Among duplicates, prefer a child of `scope`."""
        name = (url or "").strip().removeprefix("#")
        indexes = [self._elements] if scope is None else [self._children(scope), self._elements]
        keys = (kind, name), (kind, unquote(name))
        return next((index[key] for index in indexes for key in keys if key in index), None)

    def get(self, kind: str, url: str | None, scope: Element | None = None) -> Element:
        if (element := self.find(kind, url, scope)) is None:
            raise UserError(f"needs the {kind} '{url}', which is not in the file")
        return element

    def source(self, owner: Element, semantic: str, scope: Element) -> Element:
        """Return the <source> of the input of `owner` that has this semantic."""
        return self.get("source", input_of(owner, semantic).get("source"), scope)

    def array(self, source: Element) -> Element | None:
        """Return a source's own array, or else the one that its accessor names."""
        own = next((child for child in source if child.tag.endswith("_array")), None)
        accessor = source.find("technique_common/accessor")
        if own is None and accessor is not None:
            return self.find("float_array", accessor.get("source"))
        return own


def input_of(owner: Element, semantic: str) -> Element:
    if (found := owner.find(f"input[@semantic='{semantic}']")) is None:
        raise UserError(f"has a <{owner.tag}> with no {semantic} input")
    return found


def words(element: Element | None) -> list[str]:
    return _text(element).split()


def floats(element: Element | None) -> Floats:
    """Parse an element's numbers. 3ds Max writes decimal commas in some locales."""
    return np.fromstring(_text(element).replace(",", "."), float, sep=" ")


def integers(element: Element | None) -> Ints:
    return np.fromstring(_text(element), int, sep=" ")


def indices(owner: Element, semantic: str, lists: Iterator[Element]) -> Iterator[Ints]:
    """Yield one input's indices from each list, which interleaves all the inputs of `owner`."""
    stride = 1 + max((int(item.get("offset", 0)) for item in owner.iterfind("input")), default=0)
    for numbers in filter(len, map(integers, lists)):
        if len(numbers) % stride:
            raise UserError(f"has a <{owner.tag}> whose indices do not fit its inputs")
        yield numbers[int(input_of(owner, semantic).get("offset", 0)) :: stride]


def _by_kind_and_id(elements: Iterable[Element]) -> dict[tuple[str, str], Element]:
    named = [element for element in elements if "id" in element.attrib]
    return {(element.tag, element.attrib["id"]): element for element in reversed(named)}


def _text(element: Element | None) -> str:
    return "" if element is None else (element.text or "").strip()


def _parsed(data: bytes) -> Element:
    """Parse XML as leniently as Gazebo, which accepts any bytes in comments, names and paths."""
    stated = ENCODING.match(data)
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode(stated[1].decode() if stated else "utf-16" if wide else "utf-8", "replace")
    text = NOT_CONTENT.sub(lambda match: "\n" * match[0].count("\n"), text)
    text = CONTROL_CHARACTERS.sub("\ufffd", BARE_AMPERSAND.sub("&amp;", text.rstrip("\0")))
    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.buffer_text, parser.CharacterDataHandler = True, builder.data
    parser.StartElementHandler = lambda tag, keys: builder.start(tag.rpartition(":")[2], keys)
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2])
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        if expat.ErrorString(error.code) not in CUT_SHORT:
            raise
        raise UserError("is cut short: it ends before </COLLADA>") from None
    return builder.close()
