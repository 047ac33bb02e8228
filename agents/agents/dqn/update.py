"""DQN's gradient step as one graph: what `DQNAgent.compute_loss` is given, and what becomes of its result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from ...fastpath.adam import apply_gradients
from ...fastpath.calling import call_model
from ...networks.layers import Expectation, noise_on
from ...support.observations import Nest
from ..optimizers import loss_scale, penalties_of
from .losses import of_action
from .trailing import TrailingWeights

if TYPE_CHECKING:
    from .agent import DQNAgent

# The gradient's norm takes one more pass over all gradients, and only logs need it.
_UPDATES_PER_NORM = 16


class Transitions(NamedTuple):
    """A batch of B transitions, as tensors. The usual target is `returns + discounts * value(next_states)`."""

    states: Nest
    actions: tf.Tensor  # [B], int32
    # The discounted sum of up to `n_step` rewards.
    returns: tf.Tensor  # [B]
    # `gamma` to the power of that many steps, or 0 where the episode or a life ended.
    discounts: tf.Tensor  # [B]
    next_states: Nest


class Networks:
    """The three ways to call the network in one update.

    Each gives float32 Q-values [B, actions], or with `nb_atoms` above 1 the logits [B, actions, atoms].
    """

    def __init__(self, model: keras.Model, target: TrailingWeights, tape: tf.GradientTape) -> None:
        last = model.layers[-1] if model.layers else None
        self._expectation = last if isinstance(last, Expectation) else None
        self._network = keras.Model(model.input, self._expectation.input) if self._expectation else model
        self._target, self._tape = target, tape
        # The outputs and the regularizers' penalties of each call of `learning`.
        self.learned: list[tuple[tf.Tensor, tf.Tensor]] = []

    def learning(self, states: Nest) -> tf.Tensor:
        """The latest weights in training mode, with noise and dropout. Only this call passes gradients on."""
        with noise_on(self._network):
            outputs = tf.cast(call_model(self._network, states, training=True), tf.float32)
        self.learned.append((outputs, penalties_of(self._network)))
        return outputs

    def online(self, states: Nest) -> tf.Tensor:
        """The latest weights, as in a test."""
        with self._tape.stop_recording():
            return tf.cast(call_model(self._network, states), tf.float32)

    def target(self, states: Nest) -> tf.Tensor:
        """The target network's weights, as in a test."""
        with self._tape.stop_recording():
            return tf.cast(self._target.call(self._network, states), tf.float32)

    def q_values(self, outputs: tf.Tensor) -> tf.Tensor:
        """[B, actions], from either kind of output."""
        return outputs if self._expectation is None else self._expectation(outputs)


class Update:
    """Traced on a batch. Returns [loss, *metrics, mean Q, TD error, gradient norm] and each row's priority."""

    def __init__(self, agent: DQNAgent, metrics: Sequence[object]) -> None:
        self._agent, self._metrics = agent, [keras.metrics.get(metric) for metric in metrics]

    def __call__(self, batch: Transitions, importance: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        agent, optimizer, variables = self._agent, self._agent.optimizer, self._agent.model.trainable_variables
        with tf.GradientTape() as tape:
            networks = Networks(agent.model, agent.target_model, tape)
            losses, targets = _checked(agent.compute_loss(batch, networks), batch, networks)
            outputs, penalties = networks.learned[0]
            loss = tf.reduce_mean(importance * losses) + penalties
            scaled_loss = optimizer.scale_loss(loss)
        gradients = tape.gradient(scaled_loss, variables)
        norm = _occasional_norm(gradients, optimizer)
        apply_gradients(optimizer, gradients, variables)
        if agent.target_model_update < 1:
            agent.target_model.follow(agent.target_model_update)

        q_values = networks.q_values(outputs)
        errors = targets - of_action(q_values, batch.actions)
        # keras-rl shows its metrics targets that are zero for the actions not taken.
        targets_by_action = tf.one_hot(batch.actions, agent.nb_actions) * targets[:, None]
        metrics = [_measure(metric, targets_by_action, q_values) for metric in self._metrics]
        mean_q, td_error = tf.reduce_mean(tf.reduce_max(q_values, axis=1)), tf.reduce_mean(tf.abs(errors))
        return tf.stack([loss, *metrics, mean_q, td_error, norm]), losses if agent.learns_distributions else errors


def _checked(result: Nest, batch: Transitions, networks: Networks) -> list[tf.Tensor]:
    """A shape such as [B, 1] would broadcast, and the agent would learn nonsense without any error."""
    parts = result if isinstance(result, tuple | list) else [result]
    shapes = [part.shape if tf.is_tensor(part) else type(part).__name__ for part in parts]
    expected = batch.actions.shape
    if len(parts) != 2 or not all(tf.is_tensor(part) and expected.is_compatible_with(part.shape) for part in parts):
        raise ValueError(
            f"compute_loss must return (losses, targets), two tensors of shape {expected}, "
            f"got {', '.join(map(str, shapes))}"
        )
    if not networks.learned:
        raise ValueError("compute_loss must call networks.learning(states), since only that passes gradients on")
    return [tf.cast(tf.ensure_shape(part, expected), tf.float32) for part in parts]


def _occasional_norm(gradients: Sequence[tf.Tensor], optimizer: keras.Optimizer) -> tf.Tensor:
    """NaN in the updates that go without."""
    return tf.cond(
        optimizer.iterations % _UPDATES_PER_NORM == 0,
        lambda: tf.cast(tf.linalg.global_norm(gradients), tf.float32) / loss_scale(optimizer),
        lambda: np.float32(np.nan),
    )


def _measure(metric: keras.Metric, targets: tf.Tensor, q_values: tf.Tensor) -> tf.Tensor:
    if isinstance(metric, keras.Metric):
        metric.reset_state()
    return tf.cast(tf.reduce_mean(metric(targets, q_values)), tf.float32)
