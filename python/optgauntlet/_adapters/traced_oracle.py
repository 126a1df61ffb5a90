"""The oracle as a function that JAX can compile and differentiate, for optax's line searches."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._formats import Array
from .interface import Oracle


class TracedOracle:
    """Lets compiled code, which calls back from any thread, ask an oracle tied to this one."""

    def __init__(self) -> None:
        self._questions: SimpleQueue[Array | None] = SimpleQueue()
        self._answers: SimpleQueue[tuple[Array, Array] | None] = SimpleQueue()

    def serve(self, oracle: Oracle, work: Callable[[], Array]) -> Array:
        self._questions, self._answers = SimpleQueue(), SimpleQueue()
        with ThreadPoolExecutor(1) as thread:
            try:
                result = thread.submit(work)
                result.add_done_callback(lambda _: self._questions.put(None))
                while (point := self._questions.get()) is not None:
                    self._answers.put(oracle(point))
            finally:
                self._answers.put(None)
        return result.result()

    def _ask(self, points: Any) -> tuple[Any, Any]:
        points = np.asarray(points)
        self._questions.put(np.array(points.reshape(len(points), -1).T, np.float64, order="C"))
        answer = self._answers.get()
        if answer is None:
            self._answers.put(None)
            answer = np.zeros(len(points)), np.zeros(points.size)
        loss, gradient = answer
        return loss.astype(points.dtype), gradient.T.reshape(points.shape).astype(points.dtype)

    def loss_function(self) -> Callable[[jax.Array], jax.Array]:
        def evaluate(point: jax.Array) -> Any:
            shapes = [jax.ShapeDtypeStruct(shape, point.dtype) for shape in ((), point.shape)]
            # As bytes: a callback's thread does not inherit the permission to use float64.
            size = point.dtype.itemsize
            packed = [jax.ShapeDtypeStruct((*s.shape, size), np.uint8) for s in shapes]

            def ask(raw: Any) -> list[Any]:
                answer = self._ask(np.ascontiguousarray(raw).view(point.dtype)[..., 0])
                return [np.ascontiguousarray(part)[..., None].view(np.uint8) for part in answer]

            raw = jax.lax.bitcast_convert_type(point, np.uint8)
            parts = jax.pure_callback(ask, packed, raw, vmap_method="broadcast_all")
            return [jax.lax.bitcast_convert_type(part, point.dtype) for part in parts]

        @jax.custom_jvp
        def loss(point: jax.Array) -> Any:
            return evaluate(point)[0]

        @loss.defjvp
        def slope(points: tuple[jax.Array], directions: tuple[jax.Array]) -> tuple[Any, Any]:
            value, gradient = evaluate(points[0])
            return value, jnp.vdot(gradient, directions[0])

        return loss
