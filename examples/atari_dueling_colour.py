"""Dueling DQN on raw colour frames, in the style of 2020: `rlcallbacks run atari_dueling_colour.py [STEPS]`."""

import sys

import gym
from rl.agents import DQNAgent
from rl.memory import SequentialMemory
from rl.policy import EpsGreedyQPolicy, LinearAnnealedPolicy
from tensorflow.keras.layers import Convolution2D, Dense, Flatten
from tensorflow.keras.models import Sequential
from tensorflow.keras.optimizers import Adam

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 10000

env = gym.make("SpaceInvaders-v0")
height, width, channels = env.observation_space.shape
actions = env.action_space.n
print(env.unwrapped.get_action_meanings())

model = Sequential()
model.add(Convolution2D(8, (8, 8), strides=(4, 4), activation="relu", input_shape=(3, height, width, channels)))
model.add(Convolution2D(16, (4, 4), strides=(4, 4), activation="relu"))
model.add(Flatten())
model.add(Dense(64, activation="relu"))
model.add(Dense(actions, activation="linear"))

dqn = DQNAgent(
    model=model,
    nb_actions=actions,
    memory=SequentialMemory(limit=1000, window_length=3),
    policy=LinearAnnealedPolicy(
        EpsGreedyQPolicy(), "eps", value_max=1.0, value_min=0.1, value_test=0.2, nb_steps=steps
    ),
    enable_dueling_network=True,
    dueling_type="avg",
    batch_size=8,
    nb_steps_warmup=min(1000, steps - 3),
)
dqn.compile(Adam(lr=1e-4))
dqn.fit(env, nb_steps=steps, visualize=False, verbose=2)
print(f"Trained for {dqn.step} steps")
dqn.test(env, nb_episodes=1, visualize=True, nb_max_episode_steps=steps)
dqn.save_weights("saved/invaders.h5f", overwrite=True)
dqn.load_weights("saved/invaders.h5f")
