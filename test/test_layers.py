"""Imports run one way, wherever in a file they stand."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "radar_sim_ros"
LAYERS = [
    "errors",
    "base",
    "sensor scene products",
    "propagation processing inputs",
    "synthesis scenario frame",
    "labels poses capture",
    "pipeline workers messages npz",
    "simulator recording",
    "replay dataset",
    "clouds",
    "calibration plots tracking",
    "export ros",
    "cli",
]
"""Every part of the package. A part imports only from the lines above its own."""


@pytest.fixture(scope="module")
def imports():
    """For each folder or file at the top of the package, the dotted names that it imports."""
    found = defaultdict(set)
    for path in PACKAGE.rglob("*.py"):
        names = found[path.relative_to(PACKAGE).with_suffix("").parts[0]]
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names.update(prefix + alias.name for alias in node.names)
    return dict(found)


def test_a_part_imports_only_from_the_layers_before_its_own(imports):
    layer = {part: number for number, line in enumerate(LAYERS) for part in line.split()}
    assert layer.keys() == imports.keys() - {"__init__"}
    upward = [
        (part, name)
        for part in layer
        for name in imports[part]
        if name.startswith("radar_sim_ros.")
        and (other := name.split(".")[1]) not in (part, "__version__")
        and layer[other] >= layer[part]
    ]
    assert upward == []


def test_only_launch_files_and_executables_import_the_ros_package(imports):
    users = [p for p in imports if any(n.startswith("radar_sim_ros.ros.") for n in imports[p])]
    assert users == ["ros"]


@pytest.mark.parametrize(
    ("libraries", "home"),
    [
        ({"sionna", "mitsuba", "drjit"}, "base"),
        ({"rclpy", "launch", "launch_ros", "rosidl_runtime_py", "ament_index_python"}, "ros"),
        ({"typer"}, "cli"),
    ],
)
def test_a_library_is_imported_in_one_place(imports, libraries, home):
    roots = {part: {name.split(".")[0] for name in names} for part, names in imports.items()}
    assert [part for part in roots if roots[part] & libraries] == [home]
