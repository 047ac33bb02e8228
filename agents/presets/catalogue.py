"""The presets by name."""

from dataclasses import dataclass, replace

from .settings import DQNSettings, PPOSettings, Settings


@dataclass(frozen=True, kw_only=True)
class Preset:
    """Settings, and the defaults for a run's length, its number of environments and its evaluations."""

    settings: Settings
    steps: int
    envs: int
    evaluation_interval: int


_QUICK_START = DQNSettings(nb_steps_warmup=5_000, n_step=5, enable_dueling_network=True, average_steps=16_000)
_FAST = replace(
    _QUICK_START,
    network="pooled",
    gamma=0.97,
    limit=300_000,
    batch_size=128,
    train_interval=32,
    target_model_update=1_600.0,
    optimizer="muon",
    learning_rate=1e-3,
    learning_rate_halving=200_000,
    eps_end=0.01,
    eps_steps=40_000,
)
_BROAD = replace(
    _FAST,
    network="placed",
    clip_rewards=False,
    compress_rewards=True,
    histogram=True,
    nb_atoms=51,
    v_min=-50.0,
    v_max=50.0,
    action_gap=0.5,
    persistent=True,
    prioritized=True,
)
_RAINBOW = replace(
    _QUICK_START,
    network="small",
    batch_size=64,
    train_interval=16,
    target_model_update=3_200.0,
    learning_rate=5e-4,
    enable_double_dqn=True,
    prioritized=True,
    nb_atoms=51,
    noisy=True,
    eps_end=0.0,
    eps_steps=10_000,
)
# For small vectors of observations, as in classic control.
_CONTROL = PPOSettings(
    network="mlp",
    window_length=1,
    learning_rate=1e-3,
    rollout_steps=64,
    nb_epochs=10,
    batch_size=128,
    gamma=0.98,
    entropy_coef=0.0,
)

PRESETS = {
    "broad": Preset(settings=_BROAD, steps=1_000_000, envs=32, evaluation_interval=20_000),
    "fast": Preset(settings=_FAST, steps=1_000_000, envs=32, evaluation_interval=20_000),
    "nature": Preset(settings=DQNSettings(), steps=10_000_000, envs=8, evaluation_interval=100_000),
    "rainbow": Preset(settings=_RAINBOW, steps=1_000_000, envs=16, evaluation_interval=20_000),
    "ppo": Preset(settings=PPOSettings(), steps=3_000_000, envs=8, evaluation_interval=50_000),
    "control": Preset(settings=_CONTROL, steps=200_000, envs=16, evaluation_interval=10_000),
}
