"""Import the devkits from where `devkits.txt` says to install them."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import NonCallableMock

import numpy as np
import pytest

FOLDER = Path(sys.prefix) / "devkits"
UNUSED = ("cv2", "k3d", "sklearn", "sklearn.metrics")
"""Large packages that the devkits import for videos, notebooks and maps."""
NUMBA = SimpleNamespace(
    jit=lambda first=None, **_: first if callable(first) else lambda function: function,
    float32=np.float32,
)
"""View-of-Delft's evaluation runs as plain Python, which is quicker here than compiling it."""


def devkit(name):
    if not (FOLDER / name.partition(".")[0]).is_dir():
        pytest.skip(f"needs {name}; see test/export/devkits.txt")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, str(FOLDER)])
        for unused in UNUSED:
            patch.setitem(sys.modules, unused, NonCallableMock())
        patch.setitem(sys.modules, "numba", NUMBA)
        return importlib.import_module(name)
