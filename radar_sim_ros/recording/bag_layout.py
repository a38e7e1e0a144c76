"""The names in a bag's folder, by which it is recognised without a bag library."""

from pathlib import Path

INDEX = "metadata.yaml"
UNFINISHED = "unfinished"
"""The subfolder that holds a bag until it is closed. Only its files may be truncated."""


def unfinished_files(folder: Path) -> list[Path]:
    """The MCAP file of a run into `folder` that is still going, or was killed."""
    files = sorted(folder.glob(f"{UNFINISHED}/*/*.mcap"))
    return [file for file in files if file.stem == file.parent.name and file.is_file()]
