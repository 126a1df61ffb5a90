"""Keeps the scripts in a folder of results in step with its defects."""

from collections.abc import Collection
from pathlib import Path

from .. import _native
from .defect import TITLE, DefectScripts, read_defect


def remove_other_defects(folder: Path, kept: Collection[Path]) -> None:
    for file in _defect_files(folder):
        if file not in kept:
            file.unlink()


def save_scripts(folder: Path, scripts: DefectScripts) -> None:
    """Writes each defect's script beside its file, and removes those of defects that are gone."""
    files = _defect_files(folder) if scripts.is_python else []
    wanted = {file.with_suffix(".py"): fields for file in files if (fields := read_defect(file))}
    for file in folder.glob("defects/*.py"):
        # The title tells our scripts from the user's own files.
        if file not in wanted and file.read_bytes().startswith(TITLE.encode()):
            file.unlink()
    _native.save([(file, scripts.script(fields).encode()) for file, fields in wanted.items()])


def _defect_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("defects/*.json")) if read_defect(file)]
