from collections.abc import Callable, Sequence
from pathlib import Path

VERSION: str

class Output:
    json: str
    text: str
    files: list[tuple[Path, bytes]]
    gate_failed: bool

class Stop:
    def set(self) -> None: ...

def default_suite(subjects: Sequence[object]) -> str: ...
def execute(arguments: Sequence[str], resolve: Callable[[str], object], stop: Stop) -> Output: ...
def main(arguments: Sequence[str], resolve: Callable[[str], object]) -> int: ...
def save(files: Sequence[tuple[Path, bytes]]) -> None: ...
def sweep(text: str, resolve: Callable[[str], object]) -> list[str]: ...

class Connection:
    parent_fd: int
    worker_fd: int
    def request(self, pickle: bytes) -> bytes: ...
