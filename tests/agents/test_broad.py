"""The parts of the `broad` recipe, each against a plain account of it."""

import itertools
from types import SimpleNamespace

import gymnasium
import keras
import numpy as np
import pytest
import tensorflow as tf

from fakes import ScriptedEnv
from rlagents import DQNAgent, SequentialMemory
from rlagents.agents.dqn.losses import smoothed_histogram
from rlagents.networks.convolutions import PlacedConvolutions, PooledConvolutions
from rlagents.networks.supports import log_places, support
from rlagents.policy import PersistentEpsGreedyQPolicy
from rlcallbacks import Callback, CheckpointSaver

HISTOGRAM = {"histogram": True, "nb_atoms": 51, "v_min": -50, "v_max": 50}


def make_agent(inputs=2, **options):
    keras.utils.set_random_seed(0)
    layers = [keras.Input((1, inputs)), keras.layers.Flatten(), keras.layers.Dense(16, "tanh"), keras.layers.Dense(3)]
    agent = DQNAgent(keras.Sequential(layers), nb_actions=3, memory=SequentialMemory(5000), seed=0, **options)
    agent.compile(keras.optimizers.Adam(1e-2))
    return agent


def test_a_smoothed_histogram_has_its_value_as_its_mean():
    values = np.array([-20, -1, -0.01, 0, 0.3, 1, 7, 20], np.float32)
    histograms = smoothed_histogram(values, log_places(-50, 50, 51)).numpy()
    np.testing.assert_allclose(histograms @ support(-50, 50, 51, logarithmic=True), values, rtol=1e-3, atol=1e-5)
    assert ((histograms > 0.01).sum(axis=1) <= 5).all()


def test_a_value_beyond_the_range_goes_to_its_end():
    assert smoothed_histogram(np.float32([-1e9, 1e9]), log_places(-50, 50, 51)).numpy().argmax(1).tolist() == [0, 50]


@pytest.mark.parametrize("dueling", [False, True])
def test_a_histogram_learns_the_values_of_a_loop(dueling):
    agent = make_agent(
        gamma=0.8, nb_steps_warmup=0, target_model_update=10, enable_dueling_network=dueling, **HISTOGRAM
    )
    state = np.ones(2, np.float32)
    assert np.abs(agent.compute_q_values([state])).max() < 0.2
    for action in itertools.islice(itertools.cycle(range(3)), 90):
        agent.memory.add(0, state, action, action - 1.0, False)
    for step in range(1, 600):
        agent.learn_at(step)
    # The best action earns 1 for ever, which is worth 5.
    np.testing.assert_allclose(agent.compute_q_values([state]), [3, 4, 5], rtol=0.03)


def test_a_histogram_needs_atoms():
    with pytest.raises(ValueError, match="histogram needs nb_atoms"):
        make_agent(histogram=True)


def test_each_reward_is_compressed_before_the_sum():
    memory = SequentialMemory(10, seed=0)
    assert memory.median_reward() == 0
    for position, reward in enumerate([25, 0, -100, 400, 25, 25]):
        memory.add(0, [position], 0, reward, position == 5)
    memory.end_episode(0, [6])
    batch = memory.sample_batch(100, 2, 0.5, reward_unit=memory.median_reward())
    returns = dict(zip(batch.states[:, 0, 0].tolist(), batch.returns.tolist(), strict=True))
    assert returns == {0: 1, 1: -1, 2: -2 + 2, 3: 4 + 0.5, 4: 1.5, 5: 1}


def test_the_size_of_a_games_rewards_changes_nothing_also_across_a_resume(tmp_path):
    class Growing(gymnasium.RewardWrapper):
        def reward(self, reward):
            self.total += 1
            return self.unit * self.total

    def weights(unit, folder, *stops):
        for stop in stops:
            agent, env = make_agent(nb_steps_warmup=10, batch_size=4, compress_rewards=True), Growing(ScriptedEnv())
            env.unit, env.total = unit, 0
            agent.fit(env, stop, callbacks=[CheckpointSaver(agent, tmp_path / folder, 1000)], verbose=0)
        return np.concatenate([weight.ravel() for weight in agent.model.get_weights()])

    np.testing.assert_allclose(weights(1.0, "whole", 60), weights(1024.0, "broken", 35, 60), atol=1e-5)


@pytest.mark.parametrize("eps", [0, 0.05, 0.5, 1])
def test_held_actions_make_up_epsilon_of_the_steps(eps):
    policy = PersistentEpsGreedyQPolicy(eps, seed=0)
    assert np.mean([policy.blind_action(4) is not None for _ in range(60_000)]) == pytest.approx(eps, abs=0.015)


def test_each_environment_holds_an_action_of_its_own():
    policy, agent = PersistentEpsGreedyQPolicy(1, seed=0), SimpleNamespace()
    policy.agent, taken = agent, [[], []]
    for agent.acting_lane in [0, 1] * 20_000:
        taken[agent.acting_lane].append(policy.blind_action(2**62))
    lengths = np.array([len(list(run)) for _, run in itertools.groupby(taken[0])])
    assert not set(taken[0]) & set(taken[1])
    # The chance of a length falls with its square.
    assert np.mean(lengths == 2) / np.mean(lengths == 1) == pytest.approx(1 / 4, abs=0.03) and 40 < lengths.max() <= 60


def test_fit_tells_the_policy_which_environment_acts():
    class Actions(Callback):
        def on_step_end(self, step, logs):
            taken.setdefault(self.run.lane.index, []).append(logs["action"])

    taken, agent = {}, make_agent(policy=PersistentEpsGreedyQPolicy(1), nb_steps_warmup=10**6)
    agent.fit([ScriptedEnv() for _ in range(8)], 4000, callbacks=[Actions()], verbose=0)
    actions = np.array(list(taken.values()))
    assert np.mean(actions[:, 1:] == actions[:, :-1]) > 0.7 and np.mean(actions[1:] == actions[:-1]) < 0.45


def test_placed_features_are_the_maxima_and_then_the_first_maps():
    frames = np.random.default_rng(0).integers(0, 255, (3, 4, 42, 42), np.uint8)
    stack = [(8, 6, 3), (6, 3, 2)]
    placed, pooled = PlacedConvolutions(stack, maps=2), PooledConvolutions(stack)
    placed.build(frames.shape)
    pooled.build(frames.shape)
    pooled.set_weights(placed.get_weights())
    features = np.moveaxis(frames, 1, -1).astype(np.float32)
    for kernel, bias, stride, _ in placed.convolutions():
        features = tf.nn.relu(tf.nn.conv2d(features, kernel, stride, "VALID") + bias)
    expected = np.concatenate([pooled(frames), np.reshape(features[..., :2], (3, -1))], axis=1)
    np.testing.assert_allclose(placed(frames), expected, atol=1e-4)
    assert placed.compute_output_shape(frames.shape) == expected.shape


@pytest.mark.parametrize("options", [{}, HISTOGRAM], ids=["plain", "histogram"])
def test_an_action_gap_of_a_half_doubles_the_gaps_and_keeps_the_best_value(options):
    agent, state = make_agent(gamma=0.5, nb_steps_warmup=0, target_model_update=10, action_gap=0.5, **options), [1.0, 1]
    for action in itertools.islice(itertools.cycle(range(3)), 90):
        agent.memory.add(0, np.float32(state), action, action - 1.0, False)
    for step in range(1, 500):
        agent.learn_at(step)
    # Without it they are 0, 1 and 2.
    np.testing.assert_allclose(agent.compute_q_values([np.float32(state)]), [-2, 0, 2], atol=0.15)
