"""keras-rl's replay memory: each frame stored once, and stacked into windows when it is sampled."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from rlcallbacks.state import State, new_generator
from rlcallbacks.support import checks

from ..support.observations import as_arrays, select, zeros_like
from .ring import EmptyMemoryError
from .samplers import UniformSampler
from .trajectories import FINAL, START, TERMINAL, Traced, Trajectories

MAX_LIMIT = 100_000_000


class Experience(NamedTuple):
    state0: list[Any]
    action: int
    reward: float
    state1: list[Any]
    terminal1: bool


class Batch(NamedTuple):
    """The target of each transition is `returns + discounts * value(next_states)`."""

    states: Any
    actions: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray
    next_states: Any
    weights: np.ndarray
    indices: np.ndarray


class SequentialMemory:
    """Holds the latest `limit` observations, and samples transitions evenly, with replacement.

    >>> memory = SequentialMemory(limit=1_000_000, window_length=4)

    Windows never mix environments, and are filled with zeros before an episode's start.
    """

    def __init__(
        self, limit: int, window_length: int = 1, ignore_episode_boundaries: bool = False, seed: int | None = None
    ) -> None:
        self.window_length = checks.whole_number("window_length", window_length)
        self.limit = checks.whole_number("limit", limit, self.window_length + 1, MAX_LIMIT)
        self.ignore_episode_boundaries = ignore_episode_boundaries
        self._seeded = seed is not None
        self._steps = Trajectories(self.limit)
        self._sampler = UniformSampler(self._steps.ring, seed)
        # What `append` and `get_recent_state` know of the episode in progress.
        self.recent_observations: deque[Any] = deque(maxlen=self.window_length - 1)
        self._after_terminal = False
        self._appending: tuple[bool, bool, bool] | None = None

    @property
    def nb_entries(self) -> int:
        """The number of observations held: one for each step, and one more for each episode's end."""
        return self._steps.ring.size - self._steps.ring.nb_lost

    @property
    def awaits_last_observation(self) -> bool:
        """Whether the latest `append` ended an episode."""
        return self._after_terminal

    def seed_unless_seeded(self, seed: int) -> None:
        if not self._seeded:
            self._sampler.generator, self._seeded = new_generator(seed), True

    def add(
        self, lane: int, observation: Any, action: int, reward: float, terminal: bool, sampled: bool = True
    ) -> None:
        """Store what `lane` did at `observation`. `terminal` stops the bootstrap, as a lost life also does."""
        self._steps.append(lane, observation, action, reward, START * sampled | TERMINAL * bool(terminal))

    def end_episode(self, lane: int, observation: Any) -> None:
        """Store an episode's last observation, from which a truncated one is bootstrapped."""
        self._steps.append(lane, observation, 0, 0.0, FINAL)
        if not self.ignore_episode_boundaries:
            self._steps.cut(lane)

    def cut_episode(self, lane: int | None = None) -> None:
        """Give up on the episode in progress in one lane, or in all."""
        self._steps.cut(lane)
        if not lane:
            self.recent_observations.clear()
            self._after_terminal = False

    def median_reward(self) -> float:
        """The median size of the stored rewards that are not zero, or zero if there are none."""
        rewards = self._steps.columns["reward"][: self._steps.ring.total]
        sizes = np.abs(rewards[rewards != 0])
        return float(np.median(sizes)) if len(sizes) else 0.0

    def sample_batch(
        self, batch_size: int, n_step: int = 1, gamma: float = 1.0, step: int = 0, reward_unit: float = 0.0
    ) -> Batch:
        """`step` is the global step, for memories that anneal something.

        With a `reward_unit`, each reward counts as the signed square root of its ratio to that.
        """
        indices, traced = self._draw(checks.whole_number("batch_size", batch_size), n_step, gamma, reward_unit)
        return self._batch(indices, traced, self._weights(indices, step))

    def update_priorities(self, indices: np.ndarray, errors: np.ndarray) -> None:
        """This memory has none."""

    @contextmanager
    def appending(self, done: bool, terminal: bool, sampled: bool) -> Iterator[None]:
        """Tells an `append` inside this block what its arguments cannot say. The last two are as in `add`."""
        self._appending = done, terminal, sampled
        try:
            yield
        finally:
            self._appending = None

    def append(self, observation: Any, action: Any, reward: float, terminal: bool, training: bool = True) -> None:
        """keras-rl's way to store: the call after a terminal one brings the episode's last observation."""
        if training and self._after_terminal:
            self.end_episode(0, observation)
        elif training:
            done, stops_bootstrap, sampled = self._appending or (terminal, terminal, True)
            # A subclass that passes on another `terminal` than it was given has the last word.
            self.add(0, observation, action, reward, stops_bootstrap if terminal == done else terminal, sampled)
        self.recent_observations.append(as_arrays(observation))
        if self._after_terminal and not self.ignore_episode_boundaries:
            self.recent_observations.clear()
        self._after_terminal = bool(terminal) and not self._after_terminal

    def get_recent_state(self, current_observation: Any) -> list[Any]:
        window = [*self.recent_observations, as_arrays(current_observation)]
        return [zeros_like(window[0])] * (self.window_length - len(window)) + window

    def sample(self, batch_size: int, batch_idxs: Sequence[int] | None = None) -> list[Experience]:
        """keras-rl's way to sample. `batch_idxs` count from the oldest entry.

        No transition begins at an episode's last observation, so such an index is replaced by a random one.
        """
        if batch_idxs is None:
            batch = self.sample_batch(batch_size)
        else:
            indices = np.asarray(batch_idxs) + self._steps.ring.oldest
            at_end = self._steps.ring.holds(indices) & (self._steps.columns["flags"][indices % self.limit] & FINAL > 0)
            if at_end.any():
                indices[at_end] = self._draw(int(at_end.sum()), 1, 1.0)[0]
            traced = self._steps.trace(indices, self.window_length, 1, 1.0)
            if not (traced.usable & self._steps.ring.holds(indices)).all():
                raise ValueError(f"batch_idxs must be entries at which a stored transition begins, got {batch_idxs}")
            batch = self._batch(indices, traced, np.ones(len(indices), np.float32))

        def window(states: Any, row: int) -> list[Any]:
            return [select(states, (row, position)) for position in range(self.window_length)]

        rows = zip(batch.actions.tolist(), batch.returns.tolist(), (batch.discounts == 0).tolist(), strict=True)
        return [
            Experience(window(batch.states, row), action, reward, window(batch.next_states, row), terminal)
            for row, (action, reward, terminal) in enumerate(rows)
        ]

    def get_config(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("limit", "window_length", "ignore_episode_boundaries")}

    def get_state(self) -> State:
        recent = [list(self.recent_observations), self._after_terminal]
        return {"steps": self._steps.get_state(), "sampler": self._sampler.get_state(), "recent": recent}

    def set_state(self, state: State) -> None:
        self._steps.set_state(state["steps"])
        self._sampler.set_state(state["sampler"])
        self.recent_observations = deque(state["recent"][0], self.window_length - 1)
        self._after_terminal, self._seeded = state["recent"][1], True

    def __reduce__(self) -> tuple[Any, ...]:
        # Scripts pickle their memory, and zstd's contexts cannot be pickled.
        return _unpickle, (type(self), self.get_config(), self.get_state())

    def _weights(self, indices: np.ndarray, step: int) -> np.ndarray:
        return np.ones(len(indices), np.float32)

    def _draw(self, count: int, n_step: int, gamma: float, reward_unit: float = 0.0) -> tuple[np.ndarray, Traced]:
        """Draw a few too many, and drop those that are too new, too old or an episode's last observation."""
        indices = np.empty(0, np.int64)
        while True:
            indices = np.append(indices, self._sampler.draw(count + count // 8 + 2))
            traced = self._steps.trace(indices, self.window_length, n_step, gamma, reward_unit)
            rows = np.flatnonzero(traced.usable)[:count]
            if len(rows) == count:
                return indices[rows], Traced(
                    traced.usable[rows], traced.windows[:, rows], traced.returns[rows], traced.discounts[rows]
                )
            if (
                not len(rows)
                and not self._steps.trace(self._steps.ring.indices(), self.window_length, n_step, gamma).usable.any()
            ):
                raise EmptyMemoryError(f"The memory holds no whole transition yet, in {self.nb_entries} entries")
            indices = indices[rows]

    def _batch(self, indices: np.ndarray, traced: Traced, weights: np.ndarray) -> Batch:
        assert self._steps.observations is not None
        both = self._steps.observations.gather(traced.windows)
        actions = self._steps.columns["action"][indices % self.limit]
        returns, discounts = traced.returns.astype(np.float32), traced.discounts.astype(np.float32)
        return Batch(select(both, 0), actions, returns, discounts, select(both, 1), weights, indices)


def _unpickle(cls: type[SequentialMemory], config: dict[str, Any], state: State) -> SequentialMemory:
    memory = cls(**config, seed=0)
    memory.set_state(state)
    return memory
