"""Turns the names in a command into the optimizers and networks that live in Python."""

from collections.abc import Sequence
from contextlib import ExitStack

from .._determinism import session
from .._errors import InputError
from .._formats import Dtype, Layout
from .._networks.loaded import LoadedNetwork
from .._networks.network import Network
from .._subject import names
from .._subject.setup import Setup
from .._subject.subject import Subject


class Resolver(ExitStack):
    """Turns arguments into subjects and networks. Workers last until it is closed.

    The native side calls it for the user's own arguments only, never for a name in a file.
    """

    def __init__(
        self,
        given: Sequence[Subject | Network] = (),
        dtype: Dtype | None = None,
        layout: Layout | None = None,
        forks: bool = True,
    ) -> None:
        super().__init__()
        self._subjects = {each.name: each for each in given if isinstance(each, Subject)}
        self._networks: dict[str, Network] = {}
        for network in (each for each in given if isinstance(each, Network)):
            if self._networks.setdefault(network.name, network) is not network:
                raise InputError(f"two networks are called `{network.name}`; give each a name")
        self._loaded_networks: dict[str, LoadedNetwork] = {}
        self._dtype, self._layout, self._forks = dtype, layout, forks
        self.callback(self._close_subjects)

    def __call__(self, text: str, supervised: bool = False) -> Subject | None:
        """A supervised subject runs only scenarios, and may hang or crash in them."""
        if text not in self._subjects:
            if not names.is_importable(text):
                return None
            setup = Setup(text, dtype=self._dtype, layout=self._layout)
            self._subjects[text] = Subject(setup, supervised)
        subject = self._subjects[text]
        if supervised:
            return subject
        if subject.is_supervised:
            subject.close()
            subject = self._subjects[text] = Subject(subject.setup)
        self.enter_context(subject.bare.session())
        # Before the fork, so that the workers inherit what is found and imported.
        subject.profile  # noqa: B018
        # Only the first subject gets workers, since an executor spreads several. Subclasses
        # observe the engine's calls, so they must stay in this process.
        if self._forks and type(subject) is Subject:
            self._forks = False
            subject.workers.share(subject.root)
        return subject

    def network(self, text: str) -> LoadedNetwork | None:
        if text not in self._loaded_networks:
            if (network := self._networks.get(text) or imported_network(text)) is None:
                return None
            self._loaded_networks[text] = LoadedNetwork(network)
            self.enter_context(session())
        return self._loaded_networks[text]

    def resolved(self, name: str) -> Subject | None:
        """The Python optimizer that results call `name`, among those that were asked for."""
        return next((each for each in self._subjects.values() if each.name == name), None)

    @property
    def network_names(self) -> list[str]:
        """The user's own networks that were asked for."""
        return list(self._loaded_networks)

    def _close_subjects(self) -> None:
        for subject in self._subjects.values():
            subject.close()

    def interrupt(self) -> None:
        for subject in list(self._subjects.values()):
            subject.workers.interrupt()


def imported_network(text: str) -> Network | None:
    if ":" in text or not names.is_importable(text):
        return None
    if not isinstance(network := names.load(text), Network):
        raise InputError(f"{text} is a {type(network).__name__}, not an optgauntlet.Network")
    return network
