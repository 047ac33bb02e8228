"""The environment of greenhouse_dqn.py, written for the gym of 2020."""

import gym
import numpy as np
from gym import spaces
from gym.envs.registration import register
from gym.utils import seeding


class Greenhouse(gym.Env):
    """Cool, wait or heat, to stay near 22 degrees."""

    def __init__(self):
        self.action_space = spaces.Discrete(3)
        # As in many such scripts, the observation is a bare number that does not match this.
        self.observation_space = spaces.Box(low=np.array([0]), high=np.array([50]))
        self.seed()

    def seed(self, seed=None):
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def reset(self):
        self.degrees = 22 + self.np_random.randint(-5, 6)
        return self.degrees - 22

    def step(self, action):
        self.degrees += action - 1 + self.np_random.randint(-1, 2)
        reward = np.float(abs(self.degrees - 22) <= 2)
        return self.degrees - 22, reward, False, {"vents": "open" if action == 0 else "shut", "probes": np.ones(3)}


register(id="Greenhouse-v0", entry_point="greenhouse_env:Greenhouse", max_episode_steps=40)
