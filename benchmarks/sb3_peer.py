"""Stable-Baselines3's side of versus_sb3.py, run in its own environment: GAME RECIPE ENVS WARMUP FIRST TURN."""

import sys

import ale_py
import gymnasium
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

from turns import pass_turn


class Turns(BaseCallback):
    """Passes the turn as a rollout starts, when the updates for all earlier steps are done."""

    def _on_rollout_start(self):
        if self.num_timesteps >= first and (self.num_timesteps - first) % turn == 0:
            pass_turn()

    def _on_step(self):
        return True


game, recipe = sys.argv[1:3]
nb_envs, warmup, first, turn = map(int, sys.argv[3:])
gymnasium.register_envs(ale_py)
env = VecFrameStack(make_atari_env(f"{game}NoFrameskip-v4", nb_envs, seed=0), 4)
if recipe == "dqn":
    model = DQN(
        "CnnPolicy",
        env,
        buffer_size=100_000,
        learning_starts=warmup,
        batch_size=32,
        train_freq=max(4 // nb_envs, 1),
        gradient_steps=max(nb_envs // 4, 1),
        exploration_initial_eps=0.05,
        exploration_final_eps=0.05,
        device="cpu",
    )
else:
    model = PPO("CnnPolicy", env, n_steps=128, n_epochs=4, batch_size=256, clip_range=0.1, ent_coef=0.01, device="cpu")
model.learn(100_000, Turns())
