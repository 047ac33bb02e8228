import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlagents.memory import ArraySpec, EmptyMemoryError, NumpyStorage, PrioritizedReplayBuffer, UniformReplayBuffer
from rlagents.memory.samplers import SumTree

SPEC = {"number": ArraySpec((), np.int32), "pair": (ArraySpec((2,), np.float32),)}
KINDS = [UniformReplayBuffer, PrioritizedReplayBuffer]


def items(numbers):
    return {"number": np.array(numbers, int), "pair": (np.repeat(numbers, 2).reshape(-1, 2) / 2,)}


@given(st.integers(1, 3000), st.lists(st.tuples(st.integers(0, 2999), st.integers(0, 9)), min_size=1, max_size=40))
def test_the_sum_tree_matches_a_cumulative_sum(capacity, updates):
    tree, leaves = SumTree(capacity), np.zeros(capacity)
    for slot, value in [*updates, (0, 1)]:
        tree.set(np.array([slot % capacity]), value)
        leaves[slot % capacity] = value
    masses = np.arange(0, leaves.sum(), 0.5)
    assert tree.total == leaves.sum()
    assert tree.find(masses).tolist() == np.searchsorted(leaves.cumsum(), masses, side="right").tolist()
    assert leaves[tree.find(np.array([tree.total]))] > 0


@given(st.sampled_from(KINDS), st.integers(2, 12), st.lists(st.integers(2, 20), min_size=1, max_size=6))
def test_a_buffer_holds_the_latest_items_in_order(kind, capacity, batches):
    buffer, total = kind(SPEC, capacity, seed=0), 0
    for count in batches:
        buffer.add_batch(items(range(total, total + count)))
        total += count
        state, buffer = buffer.get_state(), kind(SPEC, capacity)
        buffer.set_state(state)
    latest = list(range(total))[-capacity:]
    assert buffer.gather_all()["number"].tolist() == latest and buffer.size == len(latest)
    runs = buffer.get_next(300, num_steps=2)
    runs = runs if kind is UniformReplayBuffer else runs[0]
    assert set(map(tuple, runs["number"].tolist())) == {(number, number + 1) for number in latest[:-1]}
    assert (runs["pair"][0][..., 1] * 2 == runs["number"]).all()


def test_priorities_by_hand():
    buffer = PrioritizedReplayBuffer(SPEC, 3, alpha=0.5, seed=0)
    buffer.add_batch(items([0, 1, 2]))
    buffer.update_priorities([0, 1, 2], [2, 1, 9])
    buffer.add_batch(items([3]))
    buffer.update_priorities([0], [1000])
    sample, indices, weights = buffer.get_next(7000, beta=1.0)
    assert (sample["number"] == indices).all()
    assert np.bincount(indices) / 7000 == pytest.approx([0, 1 / 7, 3 / 7, 3 / 7], abs=0.02)
    assert weights == pytest.approx(np.where(indices == 1, 1, 1 / 3))


@pytest.mark.parametrize("kind", KINDS)
def test_bad_input_is_named_and_changes_nothing(kind):
    buffer = kind(SPEC, 4)
    buffer.add_batch(items([1]))
    for wrong, message in [
        (items([2]) | {"pair": (np.zeros((1, 3)),)}, r"items\['pair'\]\[0\] must have shape \(1, 2\), got \(1, 3\)"),
        (items([2]) | {"number": [0.5]}, "type int32"),
        ({"number": [1]}, "nested like data_spec"),
    ]:
        with pytest.raises(ValueError, match=message):
            buffer.add_batch(wrong)
    assert buffer.gather_all()["number"].tolist() == [1]
    buffer.clear()
    with pytest.raises(EmptyMemoryError, match="empty"):
        buffer.get_next(1)


@pytest.mark.parametrize(("index", "priority"), [(0, np.nan), (0, np.inf), (0, -1), (5, 1)])
def test_bad_priorities_are_refused(index, priority):
    buffer = PrioritizedReplayBuffer(SPEC, 4)
    buffer.add_batch(items([1]))
    with pytest.raises(ValueError, match="indices" if index else "finite"):
        buffer.update_priorities([index], [priority])


def test_threads_lose_and_mix_nothing():
    buffer = UniformReplayBuffer(SPEC, 2000)

    def add(start):
        for number in range(start, start + 500):
            buffer.add_batch(items([number]))

    threads = [threading.Thread(target=add, args=(start,)) for start in range(0, 2000, 500)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    held = buffer.gather_all()
    assert sorted(held["number"]) == list(range(2000)) and (held["pair"][0][:, 0] * 2 == held["number"]).all()


def test_datasets():
    uniform, prioritized = (kind(SPEC, 4) for kind in KINDS)
    for buffer in (uniform, prioritized):
        buffer.add_batch(items([5, 6]))
    assert next(iter(uniform.as_dataset(3, 2)))["number"].numpy().tolist() == [[5, 6]] * 3
    sample, indices, _ = next(iter(prioritized.as_dataset(3)))
    assert (sample["number"].numpy() == indices.numpy() + 5).all()


def test_storage_by_slot():
    storage, twin = NumpyStorage(SPEC, 3), NumpyStorage(SPEC, 3)
    storage.set(1, {"number": 7, "pair": ([1, 2],)})
    twin.set_state(storage.get_state())
    assert twin.get(1)["number"] == 7 and twin.get([0, 1])["pair"][0].tolist() == [[0, 0], [1, 2]]
