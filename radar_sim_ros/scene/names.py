"""How the names of parts, links and models are matched and read."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def matches(pattern: str, names: Iterable[str]) -> bool:
    """Whether `pattern`, as it stands or as a shell would read it, is any of `names`."""
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def words_in(name: str) -> list[str]:
    """In lower case, whether capitals or anything but letters set them apart."""
    return [word.lower() for word in WORD.findall(name)]
