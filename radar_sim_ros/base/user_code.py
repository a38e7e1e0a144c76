"""Python code that a scenario names. Loading it runs it, with the user's rights."""

import hashlib
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo

from radar_sim_ros.base.settings import Settings, folder_of, unknown
from radar_sim_ros.base.user_files import path_in
from radar_sim_ros.errors import UserError


def _locate(source: str, info: ValidationInfo) -> str:
    if source.endswith(".py"):
        path = path_in(folder_of(info), source)
        if not path.is_file():
            raise ValueError(f"{path} does not exist")
        return str(path.resolve())
    if not all(part.isidentifier() for part in source.split(".")):
        raise ValueError(f"'{source}' is neither a .py file nor the name of a Python module")
    return source


CodeSource = Annotated[str, AfterValidator(_locate)]
"""A .py file, relative to the file that names it, or the name of an installed module."""


def import_code(source: str) -> ModuleType:
    """Import a checked `CodeSource`, once in each process."""
    if not source.endswith(".py"):
        try:
            return importlib.import_module(source)
        except ModuleNotFoundError as error:
            raise UserError(
                f"cannot import '{source}': {error}; install it, or name a file with its .py"
            ) from None
    # Named after the whole path, so that it cannot replace another module of the same file name.
    name = f"radar_sim_user_{Path(source).stem}_{hashlib.sha256(source.encode()).hexdigest()[:8]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, source)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException as error:
            del sys.modules[name]
            if isinstance(error, ModuleNotFoundError):
                raise UserError(
                    f"{source}: {error}; install that module, or add its folder to PYTHONPATH"
                ) from None
            raise
    return sys.modules[name]


class UserCode(Settings):
    """A function or class in a user's file or module, and the keyword arguments to call it with."""

    code: CodeSource
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)

    def load(self, positional: int) -> Callable[..., Any]:
        """Import it, and check that it takes `positional` arguments before its own."""
        module = import_code(self.code)
        choices = [name for name, value in vars(module).items() if callable(value)]
        if self.name not in choices:
            raise UserError(f"{self.code}: {unknown('name', self.name, choices)}")
        function = getattr(module, self.name)
        try:
            inspect.signature(function).bind(*[None] * positional, **self.arguments)
        except TypeError as error:
            raise UserError(
                f"{self.code}: {self.name} must take {positional} positional arguments and the "
                f"given `arguments`: {error}"
            ) from None
        return partial(function, **self.arguments)
