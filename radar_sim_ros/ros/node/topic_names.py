"""Writes topics in log messages under the names that `ros2 topic list` shows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

_BEFORE_RELATIVE = r"(?:^|(?<=on )|(?<=by )|(?<=stamps of ))"
"""Where our messages name a topic. Elsewhere, a relative name may be a plain word."""


def with_resolved_topics(text: str, resolved: Mapping[str, str]) -> str:
    """Replace each topic in `text` with its name after namespace and remapping."""
    starts = {name: r"(?<![\w/'])" if name[0] == "/" else _BEFORE_RELATIVE for name in resolved}
    pattern = "|".join(rf"{start}{re.escape(name)}(?![\w/])" for name, start in starts.items())
    return re.sub(pattern, lambda match: resolved[match[0]], text)


def abbreviate_topics(topics: Iterable[str]) -> str:
    """Join topics in the shell's brace notation, as in /radar/front/{adc,points}."""
    leaves = defaultdict(list)
    for topic in topics:
        folder = topic.removesuffix("/image").rpartition("/")[0]
        leaves[folder].append(topic[len(folder) + 1 :])
    return ", ".join(f"{folder}/{{{','.join(names)}}}" for folder, names in leaves.items())
