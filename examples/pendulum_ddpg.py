"""DDPG on Pendulum, in the style of 2020. Run it with `rlcallbacks run pendulum_ddpg.py [STEPS]`."""

import sys

import gym
import numpy as np
from rl.agents import DDPGAgent
from rl.memory import SequentialMemory
from rl.random import OrnsteinUhlenbeckProcess
from tensorflow.keras.layers import Concatenate, Dense, Flatten, Input
from tensorflow.keras.models import Model, Sequential
from tensorflow.keras.optimizers import Adam

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 50000

env = gym.make("Pendulum-v0")
env.seed(7)
np.random.seed(7)
window = (1, *env.observation_space.shape)
(nb_actions,) = env.action_space.shape

actor = Sequential([Flatten(input_shape=window), Dense(32, activation="relu"), Dense(nb_actions)])

torque, seen = Input(shape=(nb_actions,)), Input(shape=window)
hidden = Dense(64, activation="relu")(Concatenate()([torque, Flatten()(seen)]))
hidden = Dense(64, activation="relu")(hidden)
critic = Model(inputs=[torque, seen], outputs=Dense(1)(hidden))

agent = DDPGAgent(
    nb_actions=nb_actions,
    actor=actor,
    critic=critic,
    critic_action_input=torque,
    memory=SequentialMemory(limit=100000, window_length=1),
    random_process=OrnsteinUhlenbeckProcess(size=nb_actions, theta=0.15, sigma=0.3),
    nb_steps_warmup_critic=100,
    nb_steps_warmup_actor=100,
    target_model_update=1e-3,
)
agent.compile(Adam(lr=0.001, clipnorm=1.0), metrics=["mae"])
agent.fit(env, nb_steps=steps, visualize=True, verbose=1, nb_max_episode_steps=200)
print(f"Trained for {agent.step} steps")

agent.save_weights("pendulum.h5f", overwrite=True)
agent.load_weights("pendulum.h5f")
agent.test(env, nb_episodes=1, visualize=True, nb_max_episode_steps=200)
