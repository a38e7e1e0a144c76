"""Match the names of parts, links and models, and split them into words."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
QUALIFIERS = frozenset(
    re.findall(
        r"\w+",
        """
        red green blue yellow orange white black grey gray brown silver beige purple pink dark
        left right front rear back top bottom upper lower inner outer middle north south east west
        small medium large big long short tall wide high low thin thick straight full simple
        old new dry wet dirty clean rough smooth glossy matte standing walking running sitting
        parked moving static hybrid casual sensors
        mesh model geo geom geometry body chassis link visual collision node obj object grp group
        plane surface segment section piece part patch
        lod copy clone instance mat material mtl texture tex diffuse dae stl glb gltf sdf
        """,
    )
)
"""Words that may follow a noun in a name without changing what the thing is."""
PREPOSITIONS = frozenset({"with", "without", "no", "on", "in", "for", "at", "near", "by", "under"})
"""The words after one of these describe some other object."""


def matches(pattern: str, names: Iterable[str]) -> bool:
    """Return whether `pattern` matches any of `names`, literally or as a shell pattern."""
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def words_in(name: str) -> list[str]:
    """Split a name into lower-case words, at capitals and at non-letters."""
    return [word.lower() for word in WORD.findall(name)]


def subject_of(name: str) -> list[str]:
    """Return a name's words up to its head noun, which in English comes last.

    A `bus_depot` is a depot, and `Bus_Red_02_with_driver` is a bus.
    """
    words = words_in(name)
    words = words[: next((n for n, word in enumerate(words) if n and word in PREPOSITIONS), None)]
    while words and (len(words[-1]) < 3 or words[-1] in QUALIFIERS):
        words.pop()
    return words


def nouns_of(name: str) -> list[str]:
    """Return lookup keys for a name's head noun: its last two words joined, then the last alone.
    Each comes with and without a final s."""
    words = subject_of(name)
    nouns = ("".join(words[-2:]), *words[-1:])
    return [form for noun in nouns for form in (noun, noun.removesuffix("s"))]
