"""Steps from any number of environments in one ring, each linked to its neighbours in its own episode."""

import uuid
from typing import Any, NamedTuple

import numpy as np

from rlcallbacks.formats.piece import Piece
from rlcallbacks.state import State

from ..support.arguments import check_fits_in_ram
from ..support.observations import as_arrays, zeros_like
from .observation_store import ObservationStore, plain_bytes
from .ring import Ring

# A slot holds an observation and what was done there. Its flags:
PRESENT = 1  # not lost with a damaged piece of a checkpoint
START = 2  # may be sampled
TERMINAL = 4  # nothing is bootstrapped past this step
FINAL = 8  # an episode's last observation, with no action

# In place of a link:
NONE = -1
OPEN = -2  # the next observation is still to come

_COLUMNS = {"action": np.int32, "reward": np.float32, "flags": np.uint8, "previous": np.int64}
# With the link to the next step.
_BYTES_PER_STEP = sum(np.dtype(dtype).itemsize for dtype in (*_COLUMNS.values(), np.int64))
# How well frames compress is measured once, when this many have been added.
_STEPS_TO_MEASURE = 128


class Traced(NamedTuple):
    """Transitions by index. `windows` is (2, batch, window): the state, and the one to bootstrap from."""

    usable: np.ndarray
    windows: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray


class Trajectories:
    def __init__(self, capacity: int) -> None:
        check_fits_in_ram("limit", capacity, _BYTES_PER_STEP)
        self.ring = Ring(capacity)
        self._clear()

    def _clear(self) -> None:
        self.columns = {name: np.zeros(self.ring.capacity, dtype) for name, dtype in _COLUMNS.items()}
        self._next = np.zeros(self.ring.capacity, np.int64)
        self.observations: ObservationStore | None = None
        # The latest index of each lane that the next step will link to.
        self._heads: dict[int, int] = {}
        self._piece_keys: dict[int, str] = {}
        self._added = 0

    def append(self, lane: int, observation: Any, action: int, reward: float, flags: int) -> None:
        leaves = self._leaves(as_arrays(observation))
        index, capacity, columns = self.ring.advance(), self.ring.capacity, self.columns
        assert self.observations is not None
        self.observations.append(index, leaves)
        previous, slot = self._heads.get(lane, NONE), index % capacity
        if previous > max(index - capacity, NONE) and self._next[previous % capacity] == OPEN:
            self._next[previous % capacity] = index
        columns["action"][slot], columns["reward"][slot] = action, reward
        columns["flags"][slot], columns["previous"][slot] = flags | PRESENT, previous
        self._next[slot] = NONE if flags & FINAL else OPEN
        self._heads[lane] = index
        self._added += 1
        if self._added == _STEPS_TO_MEASURE <= capacity:
            each = self.observations.bytes_each(np.arange(index + 1 - _STEPS_TO_MEASURE, index + 1))
            check_fits_in_ram("limit", capacity, _BYTES_PER_STEP + each)

    def cut(self, lane: int | None = None) -> None:
        """What comes next in this lane, or in every lane, has no link to what came before."""
        for each in list(self._heads) if lane is None else [lane]:
            if self.ring.holds(head := self._heads.pop(each, NONE)):
                self._next[head % self.ring.capacity] = NONE

    def trace(
        self, indices: np.ndarray, window_length: int, n_step: int, gamma: float, reward_unit: float = 0.0
    ) -> Traced:
        """Follow each index forward for `n_step` steps or to its episode's end, and back for both windows."""
        capacity, flags, rewards = self.ring.capacity, self.columns["flags"], self.columns["reward"]
        usable = (flags[indices % capacity] & START > 0) & (self._next[indices % capacity] >= 0)
        returns, discounts, last, going = np.zeros(len(indices)), np.ones(len(indices)), indices, usable.copy()
        for _ in range(n_step):
            slots = last % capacity
            following = self._next[slots]
            usable &= ~going | (following != OPEN)
            going &= following >= 0
            gained = rewards[slots]
            if reward_unit:
                gained = np.copysign(np.sqrt(np.abs(gained) / reward_unit), gained)
            returns += going * discounts * gained
            continues = flags[slots] & TERMINAL == 0
            discounts = np.where(going, discounts * gamma * continues, discounts)
            last = np.where(going, following, last)
            going &= continues
        windows = np.empty((2, len(indices), window_length), np.int64)
        windows[..., -1] = indices, last
        for position in range(window_length - 2, -1, -1):
            later = windows[..., position + 1]
            windows[..., position] = np.where(later < 0, NONE, self.columns["previous"][later % capacity])
        held = (windows[0] >= self.ring.oldest) & (flags[windows[0] % capacity] > 0)
        usable &= (held | (windows[0] < 0)).all(axis=1)
        return Traced(usable, windows, returns, discounts)

    def get_state(self) -> State:
        ring, store = self.ring, self.observations
        state: State = {"oldest": ring.oldest, "total": ring.total, "heads": dict(self._heads), "pieces": []}
        if store is None:
            return state | {"layout": None}
        keys = {}
        for number, start, stop in self._blocks(ring.oldest, store.block_size):
            key = self._piece_keys.get(number) or uuid.uuid4().hex
            # A full block never changes again, so it keeps its key and is written only once.
            if stop % store.block_size == 0:
                keys[number] = key
            slots = np.arange(start, stop) % ring.capacity
            contents = {name: column[slots] for name, column in self.columns.items()}
            state["pieces"].append(Piece(key, contents | {"observations": store.export(start, stop)}))
        self._piece_keys = keys
        return state | {"layout": store.describe()}

    def set_state(self, state: State) -> None:
        """The capacity may differ from the saved one. A piece that is None costs only its own steps."""
        self._clear()
        ring, layout = self.ring, state["layout"]
        ring.restrict(state["oldest"], state["total"])
        if layout is None:
            return
        self.observations = store = self._new_store(layout["example"], layout["block_size"])
        for (number, start, stop), piece in zip(
            self._blocks(state["oldest"], store.block_size), state["pieces"], strict=True
        ):
            start = max(start, ring.oldest)
            if piece is None or start >= stop:
                continue
            for name, column in self.columns.items():
                column[np.arange(start, stop) % ring.capacity] = piece[name][start - stop :]
            store.adopt(start, stop, piece["observations"])
            if isinstance(piece, Piece) and stop % store.block_size == 0:
                self._piece_keys[number] = piece.key
        self._relink(state["heads"])
        ring.mark_lost(self.columns["flags"][ring.indices() % ring.capacity] == 0)

    def _new_store(self, example: Any, block_size: int | None = None) -> ObservationStore:
        check_fits_in_ram("limit", self.ring.capacity, _BYTES_PER_STEP + plain_bytes(example))
        return ObservationStore(example, self.ring.capacity, block_size)

    def _relink(self, heads: dict[int, int]) -> None:
        capacity, flags = self.ring.capacity, self.columns["flags"]
        indices = self._present()
        previous = self.columns["previous"][indices % capacity]
        linked = self.ring.holds(previous) & (flags[previous % capacity] & (PRESENT | FINAL) == PRESENT)
        self._next[:] = NONE
        self._next[previous[linked] % capacity] = indices[linked]
        self._heads = dict(heads)
        for head in heads.values():
            if self.ring.holds(head) and flags[head % capacity] & (PRESENT | FINAL) == PRESENT:
                self._next[head % capacity] = OPEN

    def _present(self) -> np.ndarray:
        indices = self.ring.indices()
        return indices[self.columns["flags"][indices % self.ring.capacity] > 0]

    def _blocks(self, oldest: int, size: int) -> list[tuple[int, int, int]]:
        """The number of each block from `oldest` on, and the range of indices in it."""
        numbers = range(oldest // size, -(-self.ring.total // size))
        return [(number, max(number * size, oldest), min((number + 1) * size, self.ring.total)) for number in numbers]

    def _leaves(self, observation: Any) -> list[np.ndarray]:
        if self.observations is None:
            self.observations = self._new_store(zeros_like(observation))
        while (leaves := self.observations.leaves(observation)) is None:
            self.observations, self._piece_keys = self.observations.widened(observation, self._present()), {}
        return leaves
