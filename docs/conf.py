"""Sphinx's configuration. `scripts/docs` builds the site.

The pages are plain Markdown, so that they also read well on a git host. What only the site needs,
its navigation and the docstrings, is appended to them here. The source folder is the repository's
root, which lets pages link to the changelog and to example files.
"""

import re
from dataclasses import is_dataclass

from pydantic import BaseModel

import radar_sim_ros

project = "radar_sim_ros"
release = radar_sim_ros.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc"]
include_patterns = ["docs/**", "CHANGELOG.md", "CONTRIBUTING.md"]
exclude_patterns = [".*", "build", "install", "log"]
root_doc = "docs/index"
myst_heading_anchors = 4
smartquotes = False  # It would turn --option into a dash.

default_role = "code"
autodoc_member_order = "bysource"
autoclass_content = "both"
autodoc_inherit_docstrings = False
autodoc_typehints = "none"  # NumPy's expanded types fill lines; the docstrings give the shapes.
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["_site/static"]
html_css_files = ["site.css"]
html_extra_path = ["_site/index.html"]
html_copy_source = False
html_show_copyright = False

API = [
    ("radar_sim_ros", radar_sim_ros.__all__),
    ("radar_sim_ros.npz", ["NpzWriter"]),
    ("radar_sim_ros.sensor", ["load_subframes"]),
]


def navigation(index: str) -> str:
    """A section of the sidebar for each heading of the index, with the pages linked under it."""
    trees = ""
    for section in index.split("\n## ")[1:]:
        pages = "\n".join(re.findall(r"\]\((\S+)\.md\)", section))
        caption = section.partition("\n")[0]
        trees += f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n\n{pages}\n```\n"
    return trees


def docstrings() -> str:
    text = "\n## Classes and functions\n\n```{eval-rst}\n"
    for module, names in API:
        text += f".. automodule:: {module}\n   :members: {', '.join(names)}\n"
        text += "   :undoc-members:\n   :exclude-members: model_config, model_post_init\n\n"
    return text + "```\n"


def extend_page(app, name: str, source: list[str]) -> None:
    if name == root_doc:
        source[0] += navigation(source[0])
    elif name == "docs/reference/python":
        source[0] += docstrings()


def omit_fields_from_signature(app, kind: str, name: str, item: object, *_) -> tuple | None:
    """A record's fields are listed below it, with their docstrings."""
    is_record = isinstance(item, type) and (is_dataclass(item) or issubclass(item, BaseModel))
    return ("", "") if is_record else None


def omit_automatic_docstring(app, kind: str, name: str, item: object, options, lines) -> None:
    """Python writes these for a NamedTuple."""
    if lines and lines[0].startswith(("Alias for field number", "Create new instance of")):
        lines.clear()


def setup(app) -> None:
    app.connect("autodoc-process-docstring", omit_automatic_docstring)
    app.connect("autodoc-process-signature", omit_fields_from_signature)
    app.connect("source-read", extend_page)
