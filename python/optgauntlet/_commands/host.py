"""What a native command asks of Python while it runs."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._formats import DEFAULT_DTYPE, Dtype, Layout
from .._networks.network import Network
from .._subject import names
from .._subject.loading import imported
from .._subject.setup import Setup
from .._subject.subject import Subject
from .database_guard import guarded
from .resolver import Resolver

Files = dict[str, bytes]
"""Contents by path within a result's folder."""


class Host(ExitStack):
    """Serves one command. Workers and guards last until it is closed.

    Scripts are imported on use, since they run commands themselves.
    """

    def __init__(self, given: Sequence[Subject | Network] = (), forks: bool = True):
        super().__init__()
        self._given, self._forks = given, forks
        self._optimizers = {each.name: each for each in given if not isinstance(each, Network)}
        self._resolvers: list[Resolver] = []
        self._variants: dict[str, Resolver] = {}
        # The fields of the outcome that an interrupted command had so far.
        self.partial: tuple[str, str, Files, bool] | None = None

    def begin(self, dtype: Dtype | None, layout: Layout | None) -> Resolver:
        """The resolver of the command's arguments, given its `--dtype` and `--layout`."""
        self._dtype, self._layout = dtype, layout
        return self._opened(Resolver(self._given, dtype, layout, self._forks))

    def variant(
        self, name: str, dtype: Dtype | None, layout: Layout | None, rate: float | None
    ) -> tuple[Resolver, str] | None:
        """The optimizer with what a file gives, wherever the user has given nothing."""
        if name not in self._optimizers and not names.is_importable(name):
            return None
        setup = self._setup(name)
        changes: dict[str, Any] = {}
        if setup.dtype is None and dtype not in (None, DEFAULT_DTYPE):
            changes["dtype"] = dtype
        if setup.layout is None and layout is not None:
            changes["layout"] = layout
        if rate is not None and not {"lr", "learning_rate"} & setup.values.keys():
            changes["values"] = {"lr": rate, **setup.values}
        if not changes:
            return self._resolvers[0], name
        variant = Subject(replace(setup, **changes), supervised=True)
        if variant.name not in self._variants:
            self._optimizers[variant.name] = variant
            self._variants[variant.name] = self._opened(Resolver([variant], forks=self._forks))
        return self._variants[variant.name], variant.name

    def script(self, name: str, file: Path) -> str:
        from .._scripts.defect import DefectScripts, read_defect
        from .._scripts.script import script

        if defect := read_defect(file):
            return DefectScripts(Subject(self._setup(name), supervised=True)).script(defect)
        return script(file, Subject(self._setup(name)), None, self._networks)

    def scripts(self, name: str, files: Files) -> Files:
        from .._scripts.findings import FindingScripts

        return FindingScripts(self._resolvers[0].resolved(name) or name, self._networks).of(files)

    def guard(self, database: Path, writes: bool) -> None:
        self.enter_context(guarded(database, writes))

    def interrupt(self) -> None:
        for resolver in self._resolvers:
            resolver.interrupt()

    @property
    def _networks(self) -> list[str] | None:
        return self._resolvers[0].network_names or None

    def _setup(self, name: str) -> Setup:
        if name in self._optimizers:
            return self._optimizers[name].setup
        return imported(Setup(name, dtype=self._dtype, layout=self._layout))

    def _opened(self, resolver: Resolver) -> Resolver:
        self._resolvers.append(self.enter_context(resolver))
        return resolver
