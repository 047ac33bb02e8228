"""Deep Q-learning (Mnih et al., 2015), with Rainbow's six improvements as options."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from rlcallbacks.state import State
from rlcallbacks.support import checks
from rlcallbacks.support.console import say

from ...fastpath.calling import call_model
from ...fastpath.compiled import Compiled
from ...memory import EmptyMemoryError, SequentialMemory
from ...memory.sequential import Batch
from ...networks import torsos
from ...networks.layers import noise_on
from ...networks.supports import log_places, support
from ...policy import EpsGreedyQPolicy, GreedyQPolicy
from ...support.arguments import finite
from ...support.observations import Nest, as_arrays, stack_windows
from ..network_agent import NetworkAgent
from ..variables import Variable
from . import losses
from .driver import DQNDriver, ForwardBackwardDriver
from .heads import with_head
from .overlap import OverlappingDriver
from .trailing import TrailingWeights
from .update import Networks, Transitions, Update

# How many states a network that standardizes its input is shown before the first update.
_ADAPTATION_SAMPLE = 1024
# How often the average takes in the weights, in the course of `average_steps`.
_AVERAGE_SAMPLES = 32
# After this many updates, it has paid to prepare the target network's kernels.
_SELDOM = 8

# An update gives its batch's indices, its metrics and the new priorities. Other jobs give nothing.
type JobResult = tuple[np.ndarray, ...] | None
type Job = Callable[[], JobResult]


class DQNAgent(NetworkAgent):
    """keras-rl's `DQNAgent` for any Keras 3 model that maps (window, ...) states to one value for each action.

    >>> agent = DQNAgent(model=model, nb_actions=6, memory=SequentialMemory(100_000, window_length=4), n_step=3)
    >>> agent.compile(keras.optimizers.Adam(1e-4))
    >>> agent.fit(make_atari("Pong", num_envs=8), nb_steps=1_000_000)

    `target_model_update` is the number of steps between copies, or below 1 the rate of a soft update.
    `nb_atoms` above 1 learns distributions over `v_min` to `v_max`; `noisy` explores with noisy dense layers.
    With `histogram`, the atoms lie on a logarithmic scale and learn a smoothed value in place of a distribution.
    `compress_rewards` learns from the signed square root of each reward's ratio to the median one of the warm-up.
    `action_gap` lowers an action's target by this share of its gap to the best action (Bellemare et al., 2016).
    `overlap` learns on a second thread while the environments step. Acting then lags by one vector step.
    With `average_steps`, `test` and `save_weights` use a moving average of the weights over about that many steps.
    Override `compute_loss` for a loss or a target of your own.
    """

    def __init__(
        self,
        model: keras.Model,
        policy: Any = None,
        test_policy: Any = None,
        enable_double_dqn: bool = False,
        enable_dueling_network: bool = False,
        dueling_type: str = "avg",
        *,
        nb_actions: int,
        memory: SequentialMemory,
        gamma: float = 0.99,
        batch_size: int = 32,
        nb_steps_warmup: int = 1000,
        train_interval: int = 1,
        memory_interval: int = 1,
        target_model_update: float = 10000,
        delta_range: tuple[float, float] | None = None,
        delta_clip: float = math.inf,
        custom_model_objects: Any = None,
        processor: Any = None,
        n_step: int = 1,
        nb_atoms: int = 1,
        v_min: float = -10.0,
        v_max: float = 10.0,
        noisy: bool = False,
        overlap: bool = False,
        average_steps: int = 0,
        histogram: bool = False,
        compress_rewards: bool = False,
        action_gap: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(model, processor, seed)
        if not isinstance(memory, SequentialMemory):
            raise ValueError(f"memory must be an rlagents SequentialMemory or PrioritizedMemory, got {memory!r}")
        self.nb_actions = checks.whole_number("nb_actions", nb_actions)
        if hasattr(model, "outputs") and (shapes := [out.shape for out in model.outputs]) != [(None, self.nb_actions)]:
            raise ValueError(f"model must have one output of shape (None, {nb_actions}), got {shapes}")
        self.memory = memory
        self.gamma = checks.number("gamma", gamma, 0, 1)
        self.batch_size = checks.whole_number("batch_size", batch_size)
        self.nb_steps_warmup = finite("nb_steps_warmup", nb_steps_warmup, 0)
        self.train_interval = checks.whole_number("train_interval", train_interval)
        self.memory_interval = checks.whole_number("memory_interval", memory_interval)
        rate = finite("target_model_update", target_model_update, 0)
        self.target_model_update = int(rate) if rate >= 1 else rate
        self.delta_clip = checks.positive("delta_clip", delta_range[1] if delta_range else delta_clip)
        self.n_step = checks.whole_number("n_step", n_step, 1, 1000)
        self.enable_double_dqn, self.enable_dueling_network = enable_double_dqn, enable_dueling_network
        self.dueling_type = checks.one_of("dueling_type", dueling_type, ("avg", "max", "naive"))
        self.nb_atoms = checks.whole_number("nb_atoms", nb_atoms, 1, 1000)
        self.v_min, self.v_max = finite("v_min", v_min), finite("v_max", v_max)
        checks.positive("v_max - v_min", v_max - v_min)
        self.noisy, self.overlap = noisy, overlap
        self.average_steps = checks.whole_number("average_steps", average_steps, 0)
        self.histogram, self.compress_rewards = histogram, compress_rewards
        if histogram and self.nb_atoms == 1:
            raise ValueError("histogram needs nb_atoms above 1, such as 51")
        self.action_gap = checks.number("action_gap", action_gap, 0, 0.99)
        if action_gap and self.learns_distributions:
            raise ValueError("action_gap needs a single value to learn: nb_atoms=1, or histogram")
        # The median size of the rewards that were stored when the first was learned from, and 0 until then.
        self._reward_unit = 0.0
        # The environment for which the policy is being asked.
        self.acting_lane = 0
        atoms = (self.nb_atoms, self.v_min, self.v_max, histogram) if self.nb_atoms > 1 else None
        dueling = dueling_type if enable_dueling_network else None
        self._model = with_head(model, self.nb_actions, dueling, atoms, noisy, self.draw_seed)
        memory.seed_unless_seeded(self.draw_seed())
        self.policy = policy or EpsGreedyQPolicy(0.0 if noisy else 0.1)
        self.test_policy = test_policy or GreedyQPolicy()
        self._q_values = Compiled(self._trace_q_values, any_batch=True)
        self._noisy_q_values = Compiled(lambda states: self._trace_q_values(states, noise=True), any_batch=True)
        self._adapted = False
        # Set by a restore, which may have lost some of the memory.
        self._refilling = self._said_refilling = False
        self.recent_observation: Any = None
        self.recent_action: Any = None

    def __setattr__(self, name: str, value: Any) -> None:
        # As in keras-rl, a policy learns who its agent is, also when it is assigned later.
        if name in ("policy", "test_policy") and hasattr(value, "_set_agent"):
            value._set_agent(self)
        super().__setattr__(name, value)

    def compile(self, optimizer: keras.Optimizer | str, metrics: Sequence[Any] = ()) -> None:
        self.target_model = TrailingWeights(
            self.model, seldom=self.target_model_update >= _SELDOM * self.train_interval
        )
        self._average = TrailingWeights(self.model) if self.average_steps else None
        names = [each if isinstance(each, str) else getattr(each, "name", None) or each.__name__ for each in metrics]
        self._update_metrics = ["loss", *names, "mean_q"]
        self._metrics = metrics
        self._compile(optimizer)

    @property
    def metrics_names(self) -> list[str]:
        return [*self._update_metrics, *self._from_helpers("metrics_names")]

    @property
    def learns_distributions(self) -> bool:
        return self.nb_atoms > 1 and not self.histogram

    def make_driver(self) -> DQNDriver:
        if any(map(self.overrides, ("forward", "backward", "compute_q_values", "compute_batch_q_values"))):
            return ForwardBackwardDriver(self)
        return OverlappingDriver(self) if self.overlap else DQNDriver(self)

    def overrides(self, method: str) -> bool:
        """Whether a subclass, or an attribute of this agent, has replaced the method."""
        return getattr(getattr(self, method), "__func__", None) is not getattr(DQNAgent, method)

    # Acting.

    def q_values(self, states: Nest, explore: bool = False) -> np.ndarray:
        """For a (batch, window, ...) nest of unprocessed states. `explore` turns noisy layers on."""
        inputs = self.process_state_batch(states)
        self.settle()
        return (self._noisy_q_values if explore and self.noisy else self._q_values)(inputs)

    def compute_batch_q_values(self, state_batch: Sequence[Sequence[Any]]) -> np.ndarray:
        windows = [[as_arrays(observation) for observation in state] for state in state_batch]
        return self.q_values(stack_windows(windows, len(windows[0])), explore=self.training)

    def compute_q_values(self, state: Sequence[Any]) -> np.ndarray:
        return self.compute_batch_q_values([state])[0]

    def forward(self, observation: Any) -> Any:
        q_values = self.compute_q_values(self.memory.get_recent_state(observation))
        self.recent_observation = observation
        self.recent_action = (self.policy if self.training else self.test_policy).select_action(q_values=q_values)
        return self.recent_action

    # Learning.

    def compute_loss(self, batch: Transitions, networks: Networks) -> tuple[tf.Tensor, tf.Tensor]:
        """Each transition's loss, and the value that its action should have had. Both are [B].

        This is traced into the update's graph, so it must compute with TensorFlow, and Python values in it stay fixed.
        """
        ahead = networks.target(batch.next_states)
        # Double DQN lets the latest weights choose the next action, which the target network then values.
        judged = networks.online(batch.next_states) if self.enable_double_dqn else ahead
        best = losses.of_action(ahead, tf.argmax(networks.q_values(judged), axis=1))
        outputs = networks.learning(batch.states)
        taken = losses.of_action(outputs, batch.actions)
        if self.learns_distributions:
            values = support(self.v_min, self.v_max, self.nb_atoms)
            projected = losses.categorical_projection(tf.nn.softmax(best), batch.returns, batch.discounts, values)
            return losses.kl_divergence(projected, taken), tf.reduce_sum(projected * values, axis=-1)
        targets = batch.returns + batch.discounts * networks.q_values(best)
        if self.action_gap:
            q_values = networks.q_values(tf.stop_gradient(outputs))
            targets -= self.action_gap * (tf.reduce_max(q_values, axis=1) - losses.of_action(q_values, batch.actions))
        if self.histogram:
            wanted = losses.smoothed_histogram(targets, log_places(self.v_min, self.v_max, self.nb_atoms))
            return losses.kl_divergence(wanted, taken), targets
        return losses.huber(targets - taken, self.delta_clip), targets

    def rehearse_update(self, states: Nest) -> None:
        """Trace the update without running it, so that a fault in `compute_loss` shows before the warm-up."""
        inputs, zeros = self.process_state_batch(states), np.zeros(self.batch_size, np.float32)
        self._update.prepare(Transitions(inputs, zeros.astype(np.int32), zeros, zeros, inputs), zeros)

    def backward(self, reward: float, terminal: bool) -> list[float]:
        # The call after an episode's end only brings its last observation.
        is_step = not self.memory.awaits_last_observation
        self.memory.append(self.recent_observation, self.recent_action, reward, terminal, training=self.training)
        return self.learn_at(self.step) if self.training and is_step else self.no_metrics()

    def learn_at(self, step: int) -> list[float]:
        """Do what is due at `step`, and return its row of metrics."""
        rows = self.absorb([job() for job in self.jobs_at(step)])
        return rows[0] if rows else self.no_metrics()

    def jobs_at(self, step: int) -> list[Job]:
        """The update, target copy and averaging that are due, with the batch drawn, ready to run on any thread."""
        jobs = []
        if step > self.nb_steps_warmup and step % self.train_interval == 0 and not self._still_refilling(step):
            try:
                jobs.append(self._prepare_update(step))
            except EmptyMemoryError:
                if self.memory.nb_entries == self.memory.limit:
                    raise ValueError(f"limit={self.memory.limit} is too small to hold a whole transition") from None
        if self.target_model_update >= 1 and step % self.target_model_update == 0:
            jobs.append(self.target_model.synchronize.prepare())
        interval = self.average_steps // _AVERAGE_SAMPLES or 1
        if self._average and step > self.nb_steps_warmup and step % interval == 0:
            # At first the average is shorter, so that it soon forgets the untrained weights.
            samples = min((step - self.nb_steps_warmup) / interval / 4, _AVERAGE_SAMPLES)
            jobs.append(self._average.approach.prepare(1 / max(samples, 1)))
        return jobs

    def absorb(self, results: Sequence[JobResult]) -> list[list[float]]:
        """Take in what jobs returned: set the priorities, and give a row of metrics for each update."""
        rows = []
        for indices, measured, priorities in filter(None, results):
            *row, td_error, norm = measured.tolist()
            self._check_loss(row[0])
            self.memory.update_priorities(indices, priorities)
            self.scalar_step_metrics["td_error"] = td_error
            self.scalar_step_metrics |= {"gradient_norm": norm} if math.isfinite(norm) else {}
            rows.append(row + self._from_helpers("metrics"))
        return rows

    def no_metrics(self) -> list[float]:
        return [math.nan] * len(self.metrics_names)

    def update_target_model_hard(self) -> None:
        self.settle()
        self.target_model.synchronize()

    def get_config(self) -> dict[str, Any]:
        return {name: setting.value() for name, setting in self.make_driver().settings().items()}

    def get_state(self) -> State:
        state = super().get_state() | {"target": self.target_model.get_weights()}
        return state | {"average": self._average and self._average.get_weights(), "reward_unit": self._reward_unit}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.target_model.set_weights(state["target"])
        if self._average:
            self._average.set_weights(state["average"] or state["target"])
        self._reward_unit = state.get("reward_unit", 0.0)
        self._adapted, self._refilling, self._said_refilling = False, True, False

    def _renew_update(self) -> None:
        self._update = Compiled(Update(self, self._metrics))

    def _averages_to_test(self) -> list[tuple[Variable, Variable]]:
        if self.compiled and self.average_steps and self._average:
            return list(zip(self.model.weights, self._average.weights, strict=True))
        return super()._averages_to_test()

    def _still_refilling(self, step: int) -> bool:
        """A run that resumes with less in its memory than a warm-up gives warms up again."""
        if self._refilling:
            wanted = int(min(max(self.nb_steps_warmup, self.batch_size), self.memory.limit, step))
            self._refilling = self.memory.nb_entries < wanted
            if self._refilling and not self._said_refilling:
                say(f"The memory holds only {self.memory.nb_entries:,} steps. Learning goes on once it has {wanted:,}.")
                self._said_refilling = True
        return self._refilling

    def _catch_up(self) -> None:
        super()._catch_up()
        self.update_target_model_hard()
        if self._average:
            self._average.synchronize()

    def _prepare_update(self, step: int) -> Job:
        if not self._adapted and torsos.wants_adapting(self.model):
            torsos.adapt(self.model, self.process_state_batch(self.memory.sample_batch(_ADAPTATION_SAMPLE).states))
            self._catch_up()
        self._adapted = True
        batch = self._sample(step)
        states, next_states = self.process_state_batch(batch.states), self.process_state_batch(batch.next_states)
        transitions = Transitions(states, batch.actions, batch.returns, batch.discounts, next_states)
        # The job keeps the indices alone, so that the batch's frames can be freed.
        update, indices = self._update.prepare(transitions, batch.weights), batch.indices
        return lambda: (indices, *update())

    def _sample(self, step: int) -> Batch:
        if self.compress_rewards and not self._reward_unit:
            self._reward_unit = self.memory.median_reward()
        unit = [self._reward_unit] if self.compress_rewards else []
        return self.memory.sample_batch(self.batch_size, self.n_step, self.gamma, step, *unit)

    def _trace_q_values(self, inputs: Nest, noise: bool = False) -> tf.Tensor:
        with noise_on(self._model, noise):
            return tf.cast(call_model(self._model, inputs), tf.float32)

    def _from_helpers(self, attribute: str) -> list[Any]:
        """The policy and the processor are the user's, and need have no metrics."""
        return [*getattr(self.policy, attribute, ()), *getattr(self.processor, attribute, ())]
