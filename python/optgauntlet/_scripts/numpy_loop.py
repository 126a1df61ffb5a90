"""A scenario's lines for a function `step(x, gradient, state)`."""

from collections.abc import Iterator
from typing import ClassVar

from .loops import Loop
from .scenario import Event, Link, Tensor

_FINITE = """def finite(value, depth=6):
    if isinstance(value, (float, np.ndarray, np.generic)):
        return bool(np.isfinite(value).all())
    if not isinstance(value, (dict, list, tuple, collections.deque)):
        value = getattr(value, "__dict__", ())
    items = value.values() if hasattr(value, "values") else value
    return depth == 0 or all(finite(item, depth - 1) for item in items)"""


class NumpyLoop(Loop):
    helpers: ClassVar[dict[str, str]] = {
        **Loop.helpers,
        "collections": "import collections",
        "ml_dtypes": "import ml_dtypes",
        "finite": _FINITE,
    }

    def state_part(self, part: str) -> str:
        return (
            f"[held for state in states for name, held in state.items() if str(name) == {part!r}]"
        )

    @property
    def _format(self) -> str:
        return "ml_dtypes.bfloat16" if self.dtype == "bfloat16" else f"np.{self.dtype}"

    def _start(self) -> Iterator[str]:
        self._values = dict(self.scenario.values)
        yield f"params = [{', '.join(map(self._parameter, self.tensors))}]"
        yield "gradients = [np.empty_like(p) for p in params]"
        yield "states = [{} for p in params]"

    def _parameter(self, tensor: Tensor) -> str:
        start = tensor.start_formula() or self._zeros(tensor)
        if tensor.strided and len(tensor.shape) == 4:
            stored = f"np.array(np.moveaxis({start}, 1, 3), {self._format}, order='C')"
            return f"np.moveaxis({stored}, 3, 1)"
        order = ", order='F'" if tensor.strided else ", order='C'" * tensor.transposed
        return f"np.array({start}, {self._format}{order})"

    def _event(self, event: Event) -> Iterator[str]:
        if event.kind == "checkpoint":
            yield "states = pickle.loads(pickle.dumps(states))"
        else:
            self._values[event.name] = event.value

    def _step(self, link: Link) -> Iterator[str]:
        if not self.scenario.reuse_grad:
            yield "gradients = [np.empty_like(gradient) for gradient in gradients]"
        for tensor, gradient in self._given(link):
            number = tensor.number
            yield f"gradients[{number}][...] = {self._gradient(tensor, gradient)}"
            given = f"params[{number}], gradients[{number}], states[{number}]"
            moved = self.maker.call(self._values, given)
            yield f"params[{number}] = np.asarray({moved}, {self._format})"
