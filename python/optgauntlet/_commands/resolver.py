"""Turns the names in a command into the optimizers and networks that live in Python."""

from collections.abc import Sequence
from contextlib import ExitStack

from .._errors import InputError
from .._formats import Dtype, Layout
from .._networks.loaded import LoadedNetwork
from .._networks.network import Network
from .._runners.runner import Runner
from .._subject import names
from .._subject.setup import Setup
from .._subject.subject import Subject
from .._workers.forking import can_fork
from .._workers.pool import SharedSubject, Workers


class Resolver(ExitStack):
    """Turns arguments into subjects, runners and networks. Workers last until it is closed.

    The native side calls it for the user's own arguments only, never for a name in a file.
    """

    def __init__(
        self,
        given: Sequence[Subject | Runner | Network] = (),
        dtype: Dtype | None = None,
        layout: Layout | None = None,
        forks: bool = True,
    ) -> None:
        super().__init__()
        self._subjects = {each.name: each for each in given if isinstance(each, Subject)}
        self._runners = {each.name: each for each in given if isinstance(each, Runner)}
        self._networks: dict[str, Network] = {}
        for network in (each for each in given if isinstance(each, Network)):
            if self._networks.setdefault(network.name, network) is not network:
                raise InputError(f"two networks are called `{network.name}`; give each a name")
        self._loaded_networks: dict[str, LoadedNetwork] = {}
        self.callback(self._close_runners)
        self._dtype, self._layout, self._forks = dtype, layout, forks
        self._workers: list[Workers] = []

    def __call__(self, text: str) -> Subject | SharedSubject | None:
        if text not in self._subjects:
            if (setup := self._setup(text)) is None:
                return None
            self._subjects[text] = Subject(setup)
        subject = self._subjects[text]
        self.enter_context(subject.adapter.session())
        # Only the first subject gets workers, since an executor spreads several. Subclasses
        # observe the engine's calls, so they must stay in this process.
        if not self._forks or type(subject) is not Subject or not can_fork(subject.adapter):
            return subject
        self._forks = False
        self._workers.append(Workers(subject))
        self.callback(self._workers[0].close)
        return self._workers[0].subject

    def runner(self, text: str) -> Runner | None:
        if text not in self._runners:
            if text in self._subjects:
                return self._subjects[text].runner()
            if (setup := self._setup(text)) is None:
                return None
            self._runners[text] = Runner(setup)
        return self._runners[text]

    def network(self, text: str) -> LoadedNetwork | None:
        if text not in self._loaded_networks:
            if (network := self._networks.get(text) or imported_network(text)) is None:
                return None
            self._loaded_networks[text] = LoadedNetwork(network)
            self.enter_context(self._loaded_networks[text].session())
        return self._loaded_networks[text]

    def resolved(self, name: str) -> Subject | Runner | None:
        """The Python optimizer that results call `name`, among those that were asked for."""
        asked_for: list[Subject | Runner] = [*self._subjects.values(), *self._runners.values()]
        return next((each for each in asked_for if each.name == name), None)

    @property
    def network_names(self) -> list[str]:
        """The user's own networks that were asked for."""
        return list(self._loaded_networks)

    def _setup(self, text: str) -> Setup | None:
        if text in self._runners:
            return self._runners[text].setup
        if not names.is_importable(text):
            return None
        return Setup(text, dtype=self._dtype, layout=self._layout)

    def _close_runners(self) -> None:
        for runner in self._runners.values():
            runner.close()
        for subject in self._subjects.values():
            subject.close_runners()

    def interrupt(self) -> None:
        for workers in self._workers:
            workers.kill()


def imported_network(text: str) -> Network | None:
    if ":" in text or not names.is_importable(text):
        return None
    if not isinstance(network := names.load(text), Network):
        raise InputError(f"{text} is a {type(network).__name__}, not an optgauntlet.Network")
    return network
