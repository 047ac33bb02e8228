"""How the loop drives a DQN: in batches, or through `forward` and `backward`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from rlcallbacks.envs.lane import Lane
from rlcallbacks.hosts.keras_style.driver import KerasStyleDriver
from rlcallbacks.loop.protocols import Metrics
from rlcallbacks.state import State

from ...core import Processor
from ...policy import acts_in_two_stages
from ..acting import BatchedDriver

if TYPE_CHECKING:
    from .agent import DQNAgent


class DQNDriver(BatchedDriver):
    agent: DQNAgent
    hyperparameters = (
        *KerasStyleDriver.hyperparameters,
        *("n_step", "nb_atoms", "v_min", "v_max", "noisy", "overlap", "average_steps"),
        *("histogram", "compress_rewards", "action_gap"),
    )

    def __init__(self, agent: DQNAgent) -> None:
        super().__init__(agent, agent.memory.window_length, agent.memory.ignore_episode_boundaries)
        self._actions: list[int] = []
        self._q_values: dict[int, np.ndarray] = {}
        # The environment's action for the network's first output.
        self._first_action = 0
        # By lane, where the actions come from if not from the policy.
        self._followed: dict[int, Callable[[], int]] = {}
        self._loss_is_unchecked = agent.training and agent.overrides("compute_loss")

    def follow(self, lane: int, next_action: Callable[[], int]) -> None:
        """The lane shows a game that was played elsewhere. Learn from the actions that were taken there."""
        self._followed[lane] = next_action

    def begin(self, lanes: Sequence[Lane]) -> None:
        # Whatever an earlier `fit` was in the middle of is over.
        if self.agent.training:
            self.agent.memory.cut_episode()
        # A processor that translates actions is given the output's number, as in keras-rl.
        translate = getattr(type(self.agent.processor), "process_action", Processor.process_action)
        if isinstance(self.action_space, spaces.Discrete) and translate is Processor.process_action:
            self._first_action = int(self.action_space.start)
        super().begin(lanes)

    def act(self, lanes: Sequence[Lane]) -> Sequence[int]:
        agent = self.agent
        policy = agent.policy if agent.training else agent.test_policy
        two_stages = acts_in_two_stages(policy)
        self.observe(lanes)
        if self._loss_is_unchecked:
            self._loss_is_unchecked = False
            with self.looking():
                agent.rehearse_update(self.states([lanes[0]] * agent.batch_size))
        # None stands for an action that is still to be chosen.
        actions: list[Any] = [
            self._followed[lane.index]() - self._first_action if lane.index in self._followed else None
            for lane in lanes
        ]
        if two_stages:
            # A random action needs no Q-values, so the network sees only the other lanes.
            for position, lane in enumerate(lanes):
                if actions[position] is None:
                    agent.acting_lane = lane.index
                    actions[position] = policy.blind_action(agent.nb_actions)
        self._q_values = {}
        if undecided := [position for position, action in enumerate(actions) if action is None]:
            rows = agent.q_values(self.states([lanes[position] for position in undecided]), explore=agent.training)
            for position, row in zip(undecided, rows, strict=True):
                agent.acting_lane = lanes[position].index
                self._q_values[agent.acting_lane] = row
                actions[position] = (
                    policy.informed_action(row) if two_stages else policy.select_action(q_values=row.copy())
                )
        self._actions = actions
        return self._for_env(actions)

    def learn(self, lanes: Sequence[Lane]) -> Sequence[Metrics]:
        agent = self.agent
        if not agent.training:
            return [None] * len(lanes)
        steps = range(agent.step, agent.step + len(lanes))
        for step, lane, action in zip(steps, lanes, self._actions, strict=True):
            agent.memory.add(lane.index, self.windows[lane.index][-1], action, lane.reward, *self._flags(lane, step))
            if lane.done:
                agent.memory.end_episode(lane.index, lane.observation)
        return self._train(steps)

    def finish_episode(self, lane: Lane) -> None:
        if self.agent.memory.ignore_episode_boundaries:
            self.observe([lane])

    def cut_episode(self, lane: Lane) -> None:
        super().cut_episode(lane)
        self.agent.memory.cut_episode(lane.index)

    def action_values(self, lane: Lane) -> np.ndarray | None:
        if lane.index not in self._q_values and lane.index in self.windows:
            with self.looking():
                self._q_values[lane.index] = self.agent.q_values(self.states([lane]))[0]
        return self._q_values.get(lane.index)

    def _for_env(self, actions: Sequence[int]) -> Sequence[int]:
        return [action + self._first_action for action in actions] if self._first_action else actions

    def _flags(self, lane: Lane, step: int) -> tuple[bool, bool]:
        """Whether the lane's step stops the bootstrap, and whether it may be sampled."""
        return lane.terminated or bool(lane.step_info.get("life_lost")), step % self.agent.memory_interval == 0

    def _train(self, steps: range) -> Sequence[Metrics]:
        return [self.agent.learn_at(step) for step in steps]


class ForwardBackwardDriver(DQNDriver):
    """For subclasses with their own `forward` or `backward`, which are called exactly as keras-rl calls them."""

    many_lanes = False
    finish_episode = KerasStyleDriver.finish_episode

    def act(self, lanes: Sequence[Lane]) -> Sequence[int]:
        self.observe(lanes)
        self._q_values = {}
        return self._for_env(KerasStyleDriver.act(self, lanes))

    def learn(self, lanes: Sequence[Lane]) -> Sequence[Metrics]:
        # `backward` is told only whether the episode is over, so the memory hears the rest from here.
        (lane,) = lanes
        with self.agent.memory.appending(lane.done, *self._flags(lane, self.agent.step)):
            return KerasStyleDriver.learn(self, lanes)

    def begin(self, lanes: Sequence[Lane]) -> None:
        self.agent.memory.recent_observations.clear()
        super().begin(lanes)

    def get_episode_state(self) -> State:
        return super().get_episode_state() | {"recent": list(self.agent.memory.recent_observations)}

    def set_episode_state(self, state: State) -> None:
        super().set_episode_state(state)
        self.agent.memory.recent_observations.clear()
        self.agent.memory.recent_observations.extend(state["recent"])
