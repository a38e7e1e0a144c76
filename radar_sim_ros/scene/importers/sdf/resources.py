"""Resolve the URIs in SDF and URDF files to local files. Nothing is ever downloaded."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from radar_sim_ros.base.user_files import is_file
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.sdf.markup import Element, read_markup

SEARCH_PATHS = (
    "GZ_SIM_RESOURCE_PATH",
    "IGN_GAZEBO_RESOURCE_PATH",
    "SDF_PATH",
    "GAZEBO_MODEL_PATH",
    "GAZEBO_RESOURCE_PATH",
)
FUEL_URL = re.compile(
    r"https?://(?P<host>[^/]+)/+(?:\d+\.\d+/+)?(?P<owner>[^/]+)/+models/+(?P<name>[^/]+)"
    r"(?:/+(?P<version>\d+|tip))?(?:/+files/+(?P<file>.+))?/*"
)
FUEL_HOSTS = ("fuel.gazebosim.org", "fuel.ignitionrobotics.org")
"""One server, under its present and its former name."""
FIND = re.compile(r"\$\(find +([^\s)]+) *\)")
PACKAGE_DEPTH = 4
"""Packages are looked for this many folders down from the top of a checkout."""


class Unavailable(UserError):
    """A resource that is missing or unsupported. A scenario can exclude what needs it."""


def find(uri: str, source: Path) -> Path:
    """Return the file or folder that `uri` refers to in the file `source`."""
    scheme, _, rest = FIND.sub(r"package://\1", uri).rpartition("://")
    scheme = scheme.removeprefix("file://")
    if scheme in ("http", "https"):
        candidates = _in_fuel_cache(uri)
        problem = f"is not in Fuel's cache ({_fuel_caches()[0]}); open it in Gazebo once"
    elif scheme == "package":
        candidates = _in_packages(rest, source)
        problem = (
            "is in no package on AMENT_PREFIX_PATH or in the file's checkout; source its workspace"
        )
    elif scheme == "model":
        candidates = _on_search_paths(rest, source)
        problem = "was not found; add the folder that holds the model to GZ_SIM_RESOURCE_PATH"
    elif scheme in ("", "file") and rest:
        candidates = _by_path(rest, source)
        problem = "was not found beside the file or on GZ_SIM_RESOURCE_PATH"
    else:
        raise Unavailable(f"'{uri}' is not a path or a model://, package://, file:// or Fuel URI")
    if found := _first_present(candidates):
        return found
    name, _, inner = rest.partition("/")
    search = {"package": _in_packages, "model": _on_search_paths}.get(scheme)
    if search and inner and (folder := _first_present(search(name, source))):
        problem = f"was not found: {folder} has no {inner}"
    raise Unavailable(f"'{uri}' {problem}")


def model_file(path: Path) -> Path:
    """Return the newest SDF file of a model's folder or model.config; any other path unchanged."""
    config = path / "model.config" if path.is_dir() else path
    if config.name != "model.config":
        return path
    if config.is_file():
        listed = [entry for entry in read_markup(config).all("sdf") if entry.value()]
        if not listed:
            raise Unavailable(f"{config} has no <sdf> element that names the model's file")
        newest = max(listed, key=lambda e: [int(n) for n in re.findall(r"\d+", e.get("version"))])
        file = config.parent / newest.value()
    else:
        file = path / "model.sdf"
    if not file.is_file():
        raise Unavailable(f"the model's folder {file.parent} has no {file.name}")
    return file


def _first_present(candidates: Iterator[Path]) -> Path | None:
    return next(filter(os.path.exists, candidates), None)  # Path.exists raises without access.


def _env_paths(variable: str) -> list[Path]:
    entries = os.environ.get(variable, "").split(os.pathsep)
    return [Path(entry).expanduser() for entry in entries if entry]


def _by_path(path: str, source: Path) -> Iterator[Path]:
    yield source.parent / path
    yield from _on_search_paths(path, source)


def _on_search_paths(path: str, source: Path) -> Iterator[Path]:
    for variable in SEARCH_PATHS:
        yield from (folder / path for folder in _env_paths(variable))
    name, _, rest = path.partition("/")
    for folder in source.parents:
        yield from (folder / path, folder / "models" / path)
        if folder.name.isdigit() and unquote(folder.parent.name) == name.lower():
            yield folder / rest  # The model itself, as Fuel's cache keeps it.
    yield Path.home() / ".gazebo" / "models" / path
    # Gazebo turns a URDF's package:// into model://.
    yield from _in_packages(path, source)
    for package in _packages_near(source):
        for export in _manifest(package).first("export").all("gazebo_ros"):
            folders = export.get("gazebo_model_path").replace("${prefix}", str(package))
            yield from (Path(folder) / path for folder in folders.split(":") if folder)
        yield package / "models" / path


def _in_packages(path: str, source: Path) -> Iterator[Path]:
    name, _, rest = path.partition("/")
    yield from (prefix / "share" / path for prefix in _env_paths("AMENT_PREFIX_PATH"))
    for folder in source.parents:
        if _manifest(folder).first("name").value() == name:
            yield folder / rest
    for folder in _packages_near(source):
        if _manifest(folder).first("name").value() == name:
            yield folder / rest
    yield from (folder / path for folder in source.parents)
    for variable in (*SEARCH_PATHS, "ROS_PACKAGE_PATH"):
        yield from (folder / path for folder in _env_paths(variable))


def _manifest(folder: Path) -> Element:
    """Return the folder's package.xml, or an empty element if it cannot be read."""
    try:
        return read_markup(folder / "package.xml")
    except UserError:
        return Element("package", {}, folder, None)


def _packages_near(source: Path) -> Iterator[Path]:
    """Yield the siblings of `source`'s package, then those in its repository and workspace."""
    own = next((folder for folder in source.parents if is_file(folder / "package.xml")), None)
    if own is None:
        return
    yield from _packages_in(own.parent, depth=1)
    repository = next((f for f in own.parents if os.path.lexists(f / ".git")), None)
    workspace = next((f for f in own.parents if f.name == "src"), None)
    for top in filter(None, (repository, workspace)):
        yield from _packages_in(top, PACKAGE_DEPTH)


def _packages_in(top: Path, depth: int) -> Iterator[Path]:
    """Yield packages as colcon finds them: not nested, and not in hidden or ignored folders."""
    for folder, inner, files in os.walk(top, followlinks=True):
        ignored = {"COLCON_IGNORE", "AMENT_IGNORE", "CATKIN_IGNORE"}.intersection(files)
        if "package.xml" in files and not ignored:
            yield Path(folder)
        last = (
            ignored or "package.xml" in files or len(Path(folder).parts) - len(top.parts) >= depth
        )
        inner[:] = [] if last else sorted(name for name in inner if not name.startswith("."))


def _fuel_caches() -> list[Path]:
    chosen = _env_paths("GZ_FUEL_CACHE_PATH") + _env_paths("IGN_FUEL_CACHE_PATH")
    return [*chosen, Path.home() / ".gz" / "fuel", Path.home() / ".ignition" / "fuel"]


def _in_fuel_cache(url: str) -> Iterator[Path]:
    """The cache holds <host>/<owner>/models/<name>/<version>, with owner and name in lower case."""
    if not (parts := FUEL_URL.fullmatch(url)):
        raise Unavailable(f"'{url}' is remote and not a Fuel model; download it and give its path")
    host = parts["host"].replace(":", "%3A")
    owner, name = (unquote(parts[key]).lower() for key in ("owner", "name"))
    for cache in _fuel_caches():
        for server in (host, *FUEL_HOSTS) if host in FUEL_HOSTS else (host,):
            for model in (f"{owner}/models/{name}", quote(f"{owner}/models/{name}")):
                folder = cache / server / model
                versions = [int(path.name) for path in folder.glob("*") if path.name.isdigit()]
                newest = str(max(versions, default=1))
                version = newest if parts["version"] in (None, "tip") else parts["version"]
                yield folder / version / unquote(parts["file"] or "")
