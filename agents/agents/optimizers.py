"""Keras optimizers inside our own graphs, with Adam as one operation."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


def build_optimizer(optimizer: Any, variables: Sequence[Any]) -> keras.Optimizer:
    """Accepts a name too. Its variables exist afterwards, so a checkpoint can be restored before the first update."""
    if not isinstance(optimizer, keras.Optimizer | str):
        raise ValueError(f"optimizer must be a Keras 3 optimizer or its name, got {optimizer!r}")
    optimizer = keras.optimizers.get(optimizer)
    if not optimizer.built:
        optimizer.build(list(variables))
    return optimizer


def apply_gradients(optimizer: keras.Optimizer, gradients: Sequence[Any], variables: Sequence[Any]) -> None:
    """`optimizer.apply`, with Adam's dozen passes over the weights fused into one. Call it while tracing."""
    if type(optimizer) is not keras.optimizers.Adam or optimizer.amsgrad:
        optimizer.apply(gradients, variables)
        return

    def update_step(gradient: Any, variable: Any, learning_rate: Any) -> None:
        index, dtype = optimizer._get_variable_index(variable), variable.dtype
        betas = [tf.cast(beta, dtype) for beta in (optimizer.beta_1, optimizer.beta_2)]
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=optimizer._momentums[index].value.handle,
            v=optimizer._velocities[index].value.handle,
            beta1_power=betas[0] ** tf.cast(count, dtype),
            beta2_power=betas[1] ** tf.cast(count, dtype),
            lr=tf.cast(learning_rate, dtype),
            beta1=betas[0],
            beta2=betas[1],
            epsilon=tf.cast(optimizer.epsilon, dtype),
            grad=tf.convert_to_tensor(gradient),
        )

    count = optimizer.iterations + 1
    # Clipping, weight decay and schedules stay Keras's own.
    optimizer.update_step = update_step
    try:
        optimizer.apply(gradients, variables)
    finally:
        del optimizer.update_step
