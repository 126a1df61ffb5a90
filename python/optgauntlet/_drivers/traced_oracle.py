"""The loss as a function that JAX can compile and differentiate, for optax's line searches."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


class TracedOracle:
    """Lets compiled code, which calls back from any thread, ask an oracle tied to this one.

    `asks` is the keyword by which `update` takes the loss. `shown` changes what it is told.
    """

    def __init__(self, asks: str, shown: Callable[[float], float] = float) -> None:
        self.asks, self.shown = asks, shown

    def arguments(self, params: Any, grads: Any) -> dict[str, object]:
        if self.asks == "grad_fn":
            return {"grad_fn": lambda point, _: self.evaluate(point)[1]}

        @jax.custom_jvp
        def loss(point: Any) -> Any:
            return self.evaluate(point)[0]

        @loss.defjvp
        def slope(points: tuple[Any], directions: tuple[Any]) -> tuple[Any, Any]:
            value, gradient = self.evaluate(points[0])
            products = jax.tree.leaves(jax.tree.map(jnp.vdot, gradient, directions[0]))
            return value, sum(products)

        further = {"grad": grads, "value_fn": loss} if self.asks == "value_fn" else {}
        return {"value": loss(params), **further}

    def serve(self, evaluate: Callable[[list[Any]], Any], work: Callable[[], None]) -> None:
        """Does `work`, and answers with the loss and the gradient's leaves whenever it asks."""
        self.questions: SimpleQueue[Any] = SimpleQueue()
        self.answers: SimpleQueue[Any] = SimpleQueue()
        with ThreadPoolExecutor(1) as thread:
            try:
                result = thread.submit(work)
                result.add_done_callback(lambda _: self.questions.put(None))
                while (leaves := self.questions.get()) is not None:
                    self.answers.put(evaluate(leaves))
            finally:
                self.answers.put(None)
        result.result()

    def evaluate(self, point: Any) -> tuple[Any, Any]:
        leaves, structure = jax.tree.flatten(point)
        shapes = [(), *(leaf.shape for leaf in leaves)]
        dtypes = [jnp.result_type(*leaves), *(leaf.dtype for leaf in leaves)]

        # As bytes: a callback's thread does not inherit the permission to use float64.
        def ask(*raw: Any) -> list[Any]:
            pairs = zip(map(np.ascontiguousarray, raw), dtypes[1:], strict=True)
            given = [each.view(dtype)[..., 0] for each, dtype in pairs]
            # Lanes come first here, and last in the driver.
            lanes = given[0].ndim - len(shapes[1])
            self.questions.put([np.moveaxis(each, 0, -1) if lanes else each for each in given])
            if (answer := self.answers.get()) is None:
                self.answers.put(None)
                found = [np.zeros(given[0].shape[:lanes]), *given]
            else:
                slopes = [np.moveaxis(each, -1, 0) if lanes else each for each in answer[1]]
                loss = np.vectorize(self.shown, [float])(answer[0])
                found = [loss.reshape(given[0].shape[:lanes]), *slopes]
            typed = (each[..., None].astype(d, "C") for each, d in zip(found, dtypes, strict=True))
            return [each.view(np.uint8) for each in typed]

        sizes = zip(shapes, dtypes, strict=True)
        wanted = [jax.ShapeDtypeStruct((*shape, d.itemsize), np.uint8) for shape, d in sizes]
        raw = (jax.lax.bitcast_convert_type(leaf, np.uint8) for leaf in leaves)
        found = jax.pure_callback(ask, wanted, *raw, vmap_method="broadcast_all")
        loss, *slopes = map(jax.lax.bitcast_convert_type, found, dtypes)
        return loss, jax.tree.unflatten(structure, slopes)
