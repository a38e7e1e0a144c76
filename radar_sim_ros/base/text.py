"""Wording that messages and pictures share."""


def pluralise(count: int, noun: str) -> str:
    """Such as "1 frame" and "3 frames"."""
    return f"{count} {noun}{'s' * (count != 1)}"
