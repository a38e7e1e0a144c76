"""xacro files. xacro evaluates expressions and can read any file, so it runs only on request."""

from pathlib import Path

from radar_sim_ros.base.user_files import read_text
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.sdf.markup import MAX_XML_BYTES, Element, parse, read_markup
from radar_sim_ros.scene.importers.sdf.resources import Unavailable, find


def read_plain(path: Path) -> Element:
    """Return a file's root element without running xacro. Refuse a file that needs it."""
    root = read_markup(path)
    for element in root.descendants():
        if element.tag.startswith("xacro:"):
            raise Unavailable(
                f"{element.place}: <{element.tag}> needs xacro, which runs only on a .xacro file "
                "that the scenario itself names. If you trust this file, give it that ending and "
                "name it as a mesh, or expand it with the xacro command and use the result"
            )
    return root


def read_expanded(path: Path) -> Element:
    """Expand a file with xacro, using its default arguments, and return the root element."""
    from unittest.mock import patch

    import xacro
    from xacro import substitution_args

    missing: dict[str, Unavailable] = {}

    def package_folder(name: str) -> str:
        uri = f"package://{name}"
        try:
            return str(find(uri, path))
        except Unavailable as error:
            # Do not fail yet: the package may hold only controller settings or an excluded mesh.
            missing[f"{uri}/"] = error
            return uri

    read_text(path, MAX_XML_BYTES)
    # xacro has no option for where packages are, and by itself asks only a sourced workspace.
    with patch.object(substitution_args, "_eval_find", package_folder):
        try:
            text = xacro.process_file(str(path)).documentElement.toxml()
        except Exception as error:  # The file's own expressions may raise anything.
            cause = next((fault for uri, fault in missing.items() if uri in str(error)), error)
            undefined = "Undefined substitution" in str(error)
            hint = "; give it a default in a <xacro:arg>" if undefined else ""
            raise UserError(f"{path}: xacro failed: {cause}{hint}") from None
    return parse(text, path, numbered=False)
