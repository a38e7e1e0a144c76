"""Wording that messages and pictures share."""


def pluralise(count: int, noun: str) -> str:
    """Return text such as "1 frame" or "3 frames"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
