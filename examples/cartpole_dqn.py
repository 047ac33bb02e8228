"""CartPole as the tutorials of 2020 wrote it. Run it with `rlcallbacks run cartpole_dqn.py [STEPS]`."""

import random
import sys

import gym
import numpy as np
from tensorflow.keras.layers import Dense, Flatten
from tensorflow.keras.models import Sequential
from tensorflow.keras.optimizers import Adam

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 40000

env = gym.make("CartPole-v0")
env.seed(7)
np.random.seed(7)
random.seed(7)

for game in range(3):
    env.reset()
    done, points = False, 0
    while not done:
        env.render()
        observation, reward, done, info = env.step(random.choice([0, 1]))
        points += reward
    print(f"Random game {game}: {points}")

model = Sequential()
model.add(Flatten(input_shape=(1, *env.observation_space.shape)))
model.add(Dense(24, activation="relu"))
model.add(Dense(24, activation="relu"))
model.add(Dense(env.action_space.n))

# Notebooks often import keras-rl only after the model is built.
from rl.agents import DQNAgent  # noqa: E402
from rl.memory import SequentialMemory  # noqa: E402
from rl.policy import BoltzmannQPolicy  # noqa: E402

dqn = DQNAgent(
    model=model,
    nb_actions=env.action_space.n,
    memory=SequentialMemory(limit=50000, window_length=1),
    policy=BoltzmannQPolicy(),
    nb_steps_warmup=10,
    target_model_update=1e-2,
)
dqn.compile(Adam(lr=1e-3), metrics=["mae"])
dqn.fit(env, nb_steps=steps, visualize=False, verbose=1)
print(f"Trained for {dqn.step} steps")

dqn.save_weights("cartpole_weights.h5f", overwrite=True)
dqn.load_weights("cartpole_weights.h5f")
scores = dqn.test(env, nb_episodes=3, visualize=True)
print("Mean score:", np.mean(scores.history["episode_reward"]))
env.close()
