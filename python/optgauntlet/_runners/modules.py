"""The user's own modules, as opposed to installed ones, and how another interpreter gets them."""

import os
import site
import sys
import sysconfig
from contextlib import ExitStack, suppress
from types import ModuleType

import cloudpickle

from .. import _pickling

_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)

Versions = dict[str, tuple[str, int]]


def is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED)


def _own_files() -> dict[str, str]:
    files = {
        name: object.__getattribute__(module, "__dict__").get("__file__")
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
    }
    return {
        name: file
        for name, file in files.items()
        if isinstance(file, str) and not is_installed(file) and os.path.isfile(file)
    }


def versions() -> Versions:
    """The file and time of change of each of the user's modules that is loaded."""
    return {name: (file, os.stat(file).st_mtime_ns) for name, file in _own_files().items()}


def pickled(value: object) -> bytes:
    """Includes the code of modules that no import would find, such as one loaded from a path."""
    registered = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as stack:
        for name, file in _own_files().items():
            module = sys.modules[name]
            if module.__name__ == name and name not in registered and not _is_found(name, file):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        packed: bytes = _pickling.dumps(value)
    return packed


def _is_found(name: str, file: str) -> bool:
    package = name.partition(".")[0]
    for finder in sys.meta_path:
        with suppress(Exception):
            if spec := finder.find_spec(package, None):
                return package != name or os.path.samefile(spec.origin or "", file)
    return False
