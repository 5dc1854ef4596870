"""A dataset over the native open, next and close ops."""

from collections.abc import Callable
from typing import Any

from fastread.tf._library import ops, tf

_SCALAR = tf.TensorSpec([], tf.int64)


class NativeStream(tf.data.Dataset):  # type: ignore[misc]
    """Yields the engine's flat outputs. TensorFlow closes each loop, finished or abandoned.

    `open_loop` builds the ops that give a loop's handle. They run at an iterator's first read.
    """

    def __init__(self, open_loop: Callable[[], Any], dtypes: list[Any]) -> None:
        self._element_spec = tuple(tf.TensorSpec(None, dtype) for dtype in dtypes)
        self._steps = (
            _trace(open_loop),
            _trace(lambda loop: ops.fastread_next(loop, dtypes=dtypes), _SCALAR),
            _trace(lambda loop: ops.fastread_close(loop), _SCALAR),
        )
        variant = tf.raw_ops.GeneratorDataset(
            init_func_other_args=[],
            next_func_other_args=[],
            finalize_func_other_args=[],
            init_func=self._steps[0],
            next_func=self._steps[1],
            finalize_func=self._steps[2],
            output_types=dtypes,
            output_shapes=[spec.shape for spec in self._element_spec],
        )
        super().__init__(variant)

    @property
    def element_spec(self) -> Any:
        return self._element_spec

    def _inputs(self) -> list[Any]:
        return []


def _trace(build: Callable[..., Any], *signature: Any) -> Any:
    function = tf.function(build, autograph=False).get_concrete_function(*signature)
    function.add_to_graph()
    return function
