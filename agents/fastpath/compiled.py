"""Functions that are traced once, and then called on arrays with little overhead."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import optree
import tensorflow as tf

_ALIGNMENT = 64


class Compiled:
    """Calls `function` on nests of NumPy arrays as one graph, traced once for each layout, and returns arrays.

    With `any_batch`, one trace serves every size of the first axis, which the results of a direct call must have
    too. A direct call on one row gets a trace of its own.
    """

    def __init__(self, function: Callable[..., Any], any_batch: bool = False) -> None:
        self._function, self._any_batch = function, any_batch
        self._traces: dict[Any, Any] = {}
        # Once glibc has seen a block this large freed, it reuses batch-sized ones and maps no new pages for each.
        np.empty(31 * 2**20, np.uint8)

    def __call__(self, *arguments: Any) -> Any:
        one_row = self._any_batch and all(np.shape(leaf)[:1] == (1,) for leaf in optree.tree_leaves(arguments))
        return self.prepare(*arguments, one_row=one_row)()

    def prepare(self, *arguments: Any, one_row: bool = False) -> Callable[[], Any]:
        """Trace and copy the arguments now, and return the call, which spends almost no time in Python."""
        leaves, structure = optree.tree_flatten(arguments)
        tensors = [_as_tensor(leaf) for leaf in leaves]
        shapes: list[Any] = [np.shape(leaf) for leaf in leaves]
        if self._any_batch and not one_row:
            shapes = [shape and (None, *shape[1:]) for shape in shapes]
        key = (structure, *shapes, *(tensor.dtype for tensor in tensors))
        if key not in self._traces:
            specs = [tf.TensorSpec(shape, tensor.dtype) for shape, tensor in zip(shapes, tensors, strict=True)]
            self._traces[key] = _trace(lambda *inputs: self._function(*structure.unflatten(inputs)), specs, one_row)
        return partial(self._traces[key], tensors)


def _trace(function: Callable[..., Any], specs: list[Any], one_row: bool = False) -> Callable[[list[Any]], Any]:
    structure: Any = None

    def flat(*inputs: Any) -> list[Any]:
        nonlocal structure
        outputs, structure = optree.tree_flatten(function(*inputs))
        return outputs

    def on_two_rows(*inputs: Any) -> Any:
        return optree.tree_map(lambda rows: rows[:1], function(*(tf.concat([row, row], 0) for row in inputs)))

    trace = tf.function(flat, autograph=False).get_concrete_function(*specs)
    if one_row and any("Conv" in operation.type for operation in trace.graph.get_operations()):
        # Without AVX-512, oneDNN convolves one row with reference code that is many times slower than two rows.
        return _trace(on_two_rows, specs)

    def call(tensors: list[Any]) -> Any:
        # `trace(*tensors)` would check the arguments' types again, which takes as long as a small network.
        outputs = trace.inference_fn.call_flat(*tensors, *trace.captured_inputs)
        return structure.unflatten([tensor.numpy() for tensor in outputs or ()])

    return call


def _as_tensor(leaf: Any) -> Any:
    array = np.asarray(leaf)
    dtype = np.dtype(np.float32 if array.dtype in (np.float64, object) else array.dtype)
    if dtype.kind not in "bfiu" or not array.size:
        return tf.constant(array.astype(dtype, copy=False))
    # `tf.constant` would copy twice. TensorFlow can take over memory that is aligned.
    room = np.empty(array.size * dtype.itemsize + _ALIGNMENT, np.uint8)
    aligned = np.ndarray(array.shape, dtype, room, -room.ctypes.data % _ALIGNMENT)
    aligned[...] = array
    return tf.experimental.dlpack.from_dlpack(aligned.__dlpack__())
