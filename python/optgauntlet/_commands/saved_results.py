"""Finds what the native command saved, since it alone decides on the folders."""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path

_RESULTS = ("certificate.json", "check.json")
_FINDINGS = ("counterexamples/*.json", "defects/*.json")
# Each of several optimizers has a subfolder, and a failed gate may add another.
_DEPTHS = ("", "*/", "*/*/")


class SavedResults:
    """Watches `out`, or else the default folders, from before the command runs."""

    def __init__(self, out: Path | None) -> None:
        self._root, self._prefix = (Path(), "optgauntlet-*/") if out is None else (out, "")
        self._before = self._versions()

    def new(self) -> Iterator[tuple[str, list[Path]]]:
        """The optimizer of each result that was written since, and the files of its findings."""
        written = sorted(file for file, _ in self._versions().items() - self._before.items())
        for result in (file for file in written if file.name in _RESULTS):
            findings = [
                file
                for file in written
                if file.parent.parent == result.parent and any(map(file.match, _FINDINGS))
            ]
            yield json.loads(result.read_bytes())["optimizer"], findings

    def _versions(self) -> dict[Path, tuple[int, int]]:
        """A file is replaced by renaming, so its inode changes even where times are coarse."""
        versions = {}
        for depth, name in product(_DEPTHS, _RESULTS + _FINDINGS):
            try:
                for file in self._root.glob(self._prefix + depth + name):
                    if file.is_file():
                        status = file.stat()
                        versions[file] = (status.st_ino, status.st_mtime_ns)
            except OSError:
                # The command itself says what is wrong with a folder that it cannot use.
                continue
        return versions
