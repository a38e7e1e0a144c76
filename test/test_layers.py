"""Imports run one way, wherever in a file they stand."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from itertools import pairwise
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "radar_sim_ros"
CHAIN = "sensor scene propagation synthesis processing labels simulator ros recording plots cli"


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


def test_no_import_runs_up_the_chain_or_in_a_circle(imports):
    graph = TopologicalSorter()
    for earlier, later in pairwise(CHAIN.split()):
        assert imports[earlier] and imports[later]
        graph.add(later, earlier)
    for part, names in imports.items():
        own = (name.split(".")[1] for name in names if name.startswith("radar_sim_ros."))
        graph.add(part, *set(own) - {part})
    graph.prepare()  # Raises an error that names the parts in a circle.


@pytest.mark.parametrize(
    ("libraries", "home"),
    [
        ({"sionna", "mitsuba", "drjit"}, "backend"),
        ({"rclpy"}, "ros"),
        ({"typer"}, "cli"),
    ],
)
def test_a_library_is_imported_in_one_place(imports, libraries, home):
    roots = {part: {name.split(".")[0] for name in names} for part, names in imports.items()}
    assert [part for part in roots if roots[part] & libraries] == [home]
