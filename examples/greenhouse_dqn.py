"""An environment, a policy and a callback of one's own: `rlcallbacks run greenhouse_dqn.py [STEPS]`."""

import pickle
import sys

import greenhouse_env  # noqa: F401
import gym
import keras
import numpy as np
from rl.agents.dqn import DQNAgent
from rl.callbacks import Callback
from rl.memory import SequentialMemory
from rl.policy import Policy


class SometimesSecondBest(Policy):
    def select_action(self, q_values):
        return np.argsort(q_values)[-2 if np.random.rand() < 0.2 else -1]


class Thermometer(Callback):
    def __init__(self):
        self.readings = []

    def on_episode_end(self, episode, logs={}):  # noqa: B006
        self.readings.append(self.env.degrees)


steps = int(sys.argv[1]) if len(sys.argv) > 1 else 5000
env = gym.make("Greenhouse-v0")
env.seed(7)

model = keras.Sequential([keras.layers.Dense(16, activation="relu", input_shape=(1,)), keras.layers.Dense(3)])
memory = SequentialMemory(limit=10000, window_length=1)
dqn = DQNAgent(model, SometimesSecondBest(), nb_actions=3, memory=memory, nb_steps_warmup=50, target_model_update=100)
dqn.compile(keras.optimizers.RMSprop(lr=0.005))

thermometer = Thermometer()
dqn.fit(env, nb_steps=steps, callbacks=[thermometer], log_interval=100)
print(f"Trained for {dqn.step} steps")
print("Final temperatures:", *thermometer.readings)
dqn.test(env, nb_episodes=2)

dqn.save_weights("greenhouse.hdf5", overwrite=True)
with open("greenhouse_memory.pkl", "wb") as file:
    pickle.dump(memory, file)
