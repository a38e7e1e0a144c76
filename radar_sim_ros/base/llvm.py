"""Which LLVM library Dr.Jit compiles its CPU kernels with.

`python -m radar_sim_ros.base.llvm` prints its path, or says why there is none that works.
"""

import argparse
import ctypes
import hashlib
import os
import platform
import re
import shlex
import site
import sys
import tempfile
from pathlib import Path

from radar_sim_ros.errors import UserError

VARIABLE = "DRJIT_LIBLLVM_PATH"
"""Dr.Jit reads it when it is imported."""
SYSTEM_FOLDERS = ("/usr/lib/{machine}-linux-gnu", "/usr/lib64", "/usr/lib")
DOWNLOADS = Path(sys.prefix if sys.prefix != sys.base_prefix else site.getuserbase())
DOWNLOADS /= "lib/radar_sim_llvm"
"""In the virtual environment, or under ~/.local without one."""

# This build needs only libraries that Ubuntu 22.04 has. Later ones need a newer libxml2.
CHANNEL, PACKAGE = "conda-forge", "linux-64/libllvm19-19.1.7-ha7bfdaf_1.conda"
SHA256 = "22909d64038bdc87de61311c4ae615dc574a548a7340b963bb7c9eb61b191669"
LIBRARY = "libLLVM.so.19.1"


def minimum_version() -> int:
    """Dr.Jit emits `llvm.maximum`, on which LLVM's x86 code generator aborts before version 17."""
    return 17 if platform.machine() == "x86_64" else 15


def newest_library() -> Path | None:
    """Return the newest installed library that is new enough and that loads."""
    folders = [DOWNLOADS, *(Path(f.format(machine=platform.machine())) for f in SYSTEM_FOLDERS)]
    found = [path for folder in folders for path in sorted(folder.glob("libLLVM*.so*"))]
    for path in sorted(found, key=_version_of, reverse=True):
        if _version_of(path) >= minimum_version() and not _load_error(path):
            return path
    return None


def choose_library() -> None:
    """Point Dr.Jit to the newest library, unless the user chose one. It may pick an old one."""
    if not os.environ.get(VARIABLE) and "drjit" not in sys.modules and (path := newest_library()):
        os.environ[VARIABLE] = str(path)


def unusable_error(version: int) -> UserError:
    """Return the error for an unusable LLVM. `version` is negative if none has loaded."""
    need = f"ray tracing on this CPU needs LLVM {minimum_version()} or newer"
    found = f"LLVM {version}" if version > 0 else "no usable LLVM"
    named, path = os.environ.get(VARIABLE), newest_library()
    if named == str(path):
        return UserError(f"Dr.Jit could not start with {path}; its own message above says why")
    if named:
        return UserError(f"{need}, and {VARIABLE}={named} gives {found}; unset that variable")
    if path:
        return UserError(f"{need}, and Dr.Jit was imported with {found}; set {VARIABLE}={path}")
    if platform.machine() == "x86_64":
        command = f"{shlex.quote(sys.executable)} -m radar_sim_ros.base.llvm --download"
        cure = f"`sudo apt-get install libllvm19`, or on Ubuntu 22.04 `{command}`"
    else:
        cure = "`sudo apt-get install libllvm19` (libllvm15 on Ubuntu 22.04)"
    return UserError(f"{need}, and found {found}; run {cure}")


def download() -> None:
    """Put conda-forge's build of the library in `DOWNLOADS`. No root access is needed."""
    if platform.machine() != "x86_64":
        raise UserError(f"the download is for x86-64; install LLVM {minimum_version()} or newer")
    from urllib.request import urlopen

    from rattler import Channel
    from rattler.package_streaming import extract

    url = f"{Channel(CHANNEL).base_url}{PACKAGE}"
    try:
        with urlopen(url, timeout=60) as response:
            package = response.read()
        if hashlib.sha256(package).hexdigest() != SHA256:
            raise UserError(f"{url} came with the wrong checksum and was not installed; try again")
        DOWNLOADS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DOWNLOADS) as staging:
            (archive := Path(staging, "llvm.conda")).write_bytes(package)
            extract(archive, Path(staging, "files"))
            Path(staging, "files/lib", LIBRARY).replace(DOWNLOADS / LIBRARY)
    except OSError as error:
        raise UserError(f"could not download {url} into {DOWNLOADS}: {error}") from None
    if cause := _load_error(DOWNLOADS / LIBRARY):
        raise UserError(f"the downloaded LLVM does not load ({cause}); install what it lacks")


def working_library() -> Path:
    """Return the library that Dr.Jit will be given, without importing Dr.Jit."""
    if named := os.environ.get(VARIABLE):
        version = -1 if _load_error(Path(named)) else _version_of(Path(named)) or minimum_version()
        if version < minimum_version():
            raise unusable_error(version)
        return Path(named)
    if path := newest_library():
        return path
    raise unusable_error(-1)


def _version_of(path: Path) -> int:
    """Return the version in a name such as libLLVM-15.so.1 or libLLVM.so.19.1, or 0."""
    match = re.search(r"libLLVM(?:-|\.so\.)(\d\d)", f"{path.name} {path.resolve().name}")
    return int(match[1]) if match else 0


def _load_error(path: Path) -> str | None:
    try:
        ctypes.CDLL(str(path))
    except OSError as error:
        return str(error)
    return None


def main() -> None:
    parser = argparse.ArgumentParser("python -m radar_sim_ros.base.llvm", description=__doc__)
    parser.add_argument(
        "--download", action="store_true", help=f"first fetch LLVM 19 (40 MB) into {DOWNLOADS}"
    )
    try:
        if parser.parse_args().download:
            download()
        print(working_library())
    except UserError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
