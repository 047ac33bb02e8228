"""How many cores TensorFlow gives to one operation."""

import os
from contextlib import suppress

import tensorflow as tf

from ..spread import usable_cores


def spare_one_core() -> None:
    """Unless the user has chosen a number, or TensorFlow has started.

    A DQN update has two independent branches almost throughout, and with `overlap` the games run beside it. An
    operation that is split over every core would have to wait for those.
    """
    if not (tf.config.threading.get_intra_op_parallelism_threads() or "TF_NUM_INTRAOP_THREADS" in os.environ):
        with suppress(RuntimeError):
            tf.config.threading.set_intra_op_parallelism_threads(max(usable_cores() - 1, 1))
