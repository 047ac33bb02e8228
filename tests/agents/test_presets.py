import numpy as np
import pytest

from rlagents.presets import build


def test_muon_moves_the_hidden_matrices_evenly_in_every_direction_and_leaves_the_head_to_adam():
    optimizer = (agent := build("Pong", num_envs=1, seed=0, limit=100).agent).optimizer
    weights = agent.model.trainable_weights
    before, generator = [weight.numpy() for weight in weights], np.random.default_rng(0)
    optimizer.apply([generator.normal(size=weight.shape).astype("f") for weight in weights], weights)
    moves = {weight.path: (weight.numpy() - old) / 1e-3 for weight, old in zip(weights, before, strict=True)}
    np.testing.assert_allclose(np.median(np.abs(moves.pop("q_head/kernel"))), 1, atol=0.01)
    matrices = [move for move in moves.values() if move.ndim == 2]
    assert len(matrices) == 4
    for move in matrices:
        np.testing.assert_allclose(np.linalg.svd(move, compute_uv=False) / np.sqrt(max(move.shape)), 1, atol=0.35)
        assert np.abs(move).std() > 0.3


@pytest.mark.parametrize(("halving", "rates"), [(6400, [1e-3, 1e-3 / 2, 1e-3 / 3]), (0, [1e-3] * 3)])
def test_the_learning_rate_falls_with_the_steps(halving, rates):
    optimizer = build("Pong", num_envs=1, limit=100, learning_rate_halving=halving).agent.optimizer
    for updates, rate in zip((0, 200, 400), rates, strict=True):
        optimizer.iterations.assign(updates)
        assert float(optimizer.learning_rate) == pytest.approx(rate)


def test_an_unknown_optimizer_is_refused_by_name():
    with pytest.raises(ValueError, match="optimizer must be one of adam, muon, got 'moun'"):
        build("Pong", num_envs=1, optimizer="moun")
