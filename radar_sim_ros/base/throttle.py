"""Rate-limit warnings that would otherwise repeat with every message."""

import time
from collections.abc import Callable

REPEAT_SECONDS = 10.0
MAX_SUBJECTS = 20
"""The limit per period, so that a list of a thousand unknown ids does not flood the log."""


class Throttle:
    """A `Report` that passes on one warning for each subject and period of wall time."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self._warn = warn
        self._subjects: set[str] = set()
        self._since = 0.0

    def __call__(self, subject: str, text: str) -> None:
        now = time.monotonic()
        if now - self._since > REPEAT_SECONDS:
            self._subjects.clear()
        if not self._subjects:
            self._since = now
        if subject not in self._subjects and len(self._subjects) < MAX_SUBJECTS:
            self._subjects.add(subject)
            self._warn(text)
