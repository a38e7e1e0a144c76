"""The choice of LLVM, by the package and by scripts/setup, on made-up machines."""

import hashlib
import io
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from lz4 import _version

from radar_sim_ros.base import llvm
from radar_sim_ros.errors import UserError

ROOT = Path(__file__).parents[2]
DEBIAN_12 = [14, 15, 16, 19, 22]
UBUNTU_22 = [13, 14, 15]
UBUNTU_24 = [15, 16, 17, 18]
LIBRARY = Path(_version.__file__).read_bytes()
"""Any small shared library that loads can stand in for LLVM."""


def file_name(version):
    return f"libLLVM-{version}.so.1" if version < 18 else f"libLLVM.so.{version}.1"


def put_libraries(folder, versions):
    folder.mkdir(parents=True, exist_ok=True)
    for version in versions:
        (folder / file_name(version)).write_bytes(LIBRARY)


def conda_package(path):
    """Write a package laid out as conda-forge's is, and give its checksum."""
    zstd = pytest.importorskip(
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    )
    parts = {"pkg": (f"lib/{llvm.LIBRARY}", LIBRARY), "info": ("info/index.json", b"{}")}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata.json", '{"conda_pkg_format_version": 2}')
        for part, (name, content) in parts.items():
            packed, entry = io.BytesIO(), tarfile.TarInfo(name)
            entry.size = len(content)
            with tarfile.open(fileobj=packed, mode="w") as files:
                files.addfile(entry, io.BytesIO(content))
            archive.writestr(f"{part}-libllvm19.tar.zst", zstd.compress(packed.getvalue()))
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def x86(tmp_path, monkeypatch):
    """The library folder of an x86-64 machine that has no LLVM yet."""
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(llvm, "SYSTEM_FOLDERS", (f"{tmp_path}/{{machine}}-linux-gnu",))
    monkeypatch.setattr(llvm, "DOWNLOADS", tmp_path / "downloads")
    monkeypatch.setenv(llvm.VARIABLE, "")
    monkeypatch.delitem(sys.modules, "drjit", raising=False)
    return tmp_path / "x86_64-linux-gnu"


def test_drjit_is_given_the_newest_library_that_loads_and_not_the_unversioned_link(x86):
    put_libraries(x86, [15, 17, 18])
    put_libraries(x86.with_name("i386-linux-gnu"), [19])
    (x86 / "libLLVM.so").symlink_to(file_name(15))
    (x86 / file_name(20)).write_text("not a library")
    llvm.choose_library()
    assert os.environ[llvm.VARIABLE] == str(x86 / "libLLVM.so.18.1")


def test_a_library_that_the_user_names_is_kept_and_is_named_if_too_old(x86, monkeypatch):
    put_libraries(x86, [16, 17, 19])
    monkeypatch.setenv(llvm.VARIABLE, str(x86 / file_name(17)))
    llvm.choose_library()
    assert llvm.working_library() == x86 / file_name(17)
    monkeypatch.setenv(llvm.VARIABLE, str(x86 / file_name(16)))
    with pytest.raises(UserError, match=r"17 or newer.*DRJIT_LIBLLVM_PATH=.* gives LLVM 16; unset"):
        llvm.working_library()


def test_a_download_with_the_wrong_checksum_installs_nothing(x86, tmp_path, monkeypatch):
    conda_package(tmp_path / "other.conda")
    monkeypatch.setattr(llvm, "CHANNEL", tmp_path.as_uri())
    monkeypatch.setattr(llvm, "PACKAGE", "other.conda")
    with pytest.raises(UserError, match="wrong checksum"):
        llvm.download()
    assert not llvm.DOWNLOADS.exists()


def test_a_command_refuses_too_old_an_llvm_in_one_line_and_writes_nothing(tmp_path):
    code = """
import platform, sys
from radar_sim_ros.base import llvm
llvm.choose_library()
import drjit
drjit.detail.llvm_version = lambda: (16, 0, 6)
platform.machine, llvm.newest_library = lambda: "x86_64", lambda: None
llvm.os.environ.pop(llvm.VARIABLE, None)
from radar_sim_ros.cli.main import main
main(["demo", "-o", sys.argv[1]])
"""
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", code, tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=ROOT)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "needs LLVM 17 or newer, and found LLVM 16" in line
    assert "libllvm19" in line and "-m radar_sim_ros.base.llvm --download" in line
    assert not (tmp_path / "out").exists()


def set_up(folder, machine, installed, offered, root=True, **variables):
    """Run scripts/setup where uname, apt and pip are mocks. Gives the result and apt's installs."""
    system, venv = folder / "usr/lib" / f"{machine}-linux-gnu", folder / "venv"
    put_libraries(system, installed)
    for name in "libatomic.so.1", "libxml2.so.2":
        (system / name).touch()
    for version in offered:
        put_libraries(folder / "archive" / f"libllvm{version}", [version])
    package = folder / "llvm.conda"
    driver = f"""
import pathlib, platform
from radar_sim_ros.base import llvm
platform.machine = lambda: {machine!r}
llvm.SYSTEM_FOLDERS, llvm.DOWNLOADS = [{str(system)!r}], pathlib.Path({str(venv / "lib")!r})
llvm.CHANNEL, llvm.PACKAGE = {folder.as_uri()!r}, {package.name!r}
llvm.SHA256 = {conda_package(package)!r}
llvm.main()
"""
    files = {
        "scripts/setup": (ROOT / "scripts/setup").read_text().replace('"/usr/lib', '"usr/lib'),
        "setup.cfg": "",
        "driver.py": driver,
        "installs": "",
        "venv/bin/activate": "",
        "venv/bin/python": f'[ "$2" = pip ] || exec "{sys.executable}" driver.py "${{@:4}}"',
        "bin/uname": f"echo {machine}",
        "bin/id": f"echo {0 if root else 1000}",
        "bin/sudo": "exit 1",
        "bin/apt-get": f"""
[ "$1" = update ] && exit
[ -d "archive/${{!#}}" ] || exit 100
[ "$2" = --simulate ] || {{ cp "archive/${{!#}}"/* "{system}" && echo "${{!#}}" >>installs; }}
""",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"#!{shutil.which('bash')}\n{text}" if "bin/" in name else text)
        (folder / name).chmod(0o755)
    variables |= {"PATH": f"{folder}/bin:{os.environ['PATH']}", "RADAR_SIM_VENV": str(venv)}
    options = {"cwd": folder, "env": variables | {"PYTHONPATH": str(ROOT)}, "text": True}
    done = subprocess.run(["bash", "scripts/setup"], capture_output=True, **options)
    downloads = [path.name for path in venv.glob("lib/*")]
    return done, (folder / "installs").read_text().split() + downloads


@pytest.mark.parametrize(
    ("machine", "installed", "offered", "root", "added"),
    [
        ("x86_64", [14, 15, 16], DEBIAN_12, True, ["libllvm19"]),
        ("x86_64", [], UBUNTU_24, True, ["libllvm18"]),
        ("x86_64", [17], UBUNTU_24, True, []),
        ("x86_64", [15], UBUNTU_22, True, ["libLLVM.so.19.1"]),
        ("x86_64", [15], DEBIAN_12, False, ["libLLVM.so.19.1"]),
        ("aarch64", [15], DEBIAN_12, True, []),
        ("aarch64", [14], UBUNTU_22, True, ["libllvm15"]),
    ],
)
def test_setup_ends_with_an_llvm_that_works(tmp_path, machine, installed, offered, root, added):
    done, installs = set_up(tmp_path, machine, installed, offered, root)
    assert (done.returncode, done.stdout) == (0, f"{tmp_path / 'venv'}\n"), done.stderr
    assert installs == added


def test_setup_says_so_when_it_can_get_no_llvm(tmp_path):
    done, installs = set_up(tmp_path, "aarch64", [14], [14])
    assert (done.returncode, done.stdout, installs) == (1, "", [])
    assert "needs LLVM 15 or newer" in done.stderr.splitlines()[-1]


def test_setup_does_not_pass_a_variable_that_names_too_old_an_llvm(tmp_path):
    old = tmp_path / "usr/lib/x86_64-linux-gnu" / file_name(15)
    done, installs = set_up(tmp_path, "x86_64", [15, 19], DEBIAN_12, DRJIT_LIBLLVM_PATH=str(old))
    assert (done.returncode, installs) == (1, [])
    assert "gives LLVM 15; unset that variable" in done.stderr.splitlines()[-1]
