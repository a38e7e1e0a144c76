"""The name of a Gazebo world, for a launch file, which may run without our dependencies."""

import re
from pathlib import Path

COMMENT = re.compile(rb"<!--.*?-->", re.DOTALL)
WORLD = re.compile(rb"""<world\s[^>]*?\bname\s*=\s*["']?([^"'>]+)""")


def world_name(path: Path) -> str:
    """Search the text, because Gazebo also loads worlds that are not valid XML."""
    found = WORLD.search(COMMENT.sub(b"", path.read_bytes()))
    if found is None:
        raise ValueError(f"{path}: holds no <world> with a name")
    return found[1].decode().strip()
