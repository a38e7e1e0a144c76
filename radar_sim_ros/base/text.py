"""Wording that messages and pictures share."""

import difflib
from collections.abc import Sequence
from typing import Any

MAX_CHOICES = 50


def pluralise(count: int, noun: str) -> str:
    """Return text such as "1 frame" or "3 frames"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def unknown(what: str, value: object, choices: Any) -> str:
    """Return the message for a name that is not among `choices`, with the closest match."""
    near = difflib.get_close_matches(str(value).lower(), list(choices), n=1)
    if near:
        return f"unknown {what} '{value}'; did you mean '{near[0]}'?"
    return f"unknown {what} '{value}'; choose from {first_few(sorted(choices), MAX_CHOICES)}"


def first_few(items: Sequence[str], most: int, between: str = ", ") -> str:
    """Join the first `most` items, and say how many more there are."""
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return between.join([*items[:most], *more])
