"""Topics in a message to the user, under the names that `ros2 topic list` shows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

_BEFORE_RELATIVE = r"(?:^|(?<=on )|(?<=by )|(?<=stamps of ))"
"""Where our messages put a topic. A name with no leading slash could elsewhere be a plain word."""


def with_resolved_topics(text: str, resolved: Mapping[str, str]) -> str:
    """`resolved` gives, for each plain name, what the namespace and remapping make of it."""
    starts = {name: r"(?<![\w/'])" if name[0] == "/" else _BEFORE_RELATIVE for name in resolved}
    pattern = "|".join(rf"{start}{re.escape(name)}(?![\w/])" for name, start in starts.items())
    return re.sub(pattern, lambda match: resolved[match[0]], text)


def in_short(topics: Iterable[str]) -> str:
    """Many topics in the shell's notation, as in /radar/front/{adc,points}."""
    leaves = defaultdict(list)
    for topic in topics:
        folder = topic.removesuffix("/image").rpartition("/")[0]
        leaves[folder].append(topic[len(folder) + 1 :])
    return ", ".join(f"{folder}/{{{','.join(names)}}}" for folder, names in leaves.items())
