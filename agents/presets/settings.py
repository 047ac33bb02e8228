"""A preset's settings, and the agent that they stand for."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

from gymnasium import spaces

from rlcallbacks.support import checks, user_code

from ..envs.atari import SCREEN_SIZES
from ..envs.protocols import PROTOCOLS

if TYPE_CHECKING:
    import keras

    from rlcallbacks import Callback

    from ..agents.dqn.agent import DQNAgent
    from ..agents.network_agent import NetworkAgent
    from ..agents.ppo.agent import PPOAgent

# Settings by name, as `--set`, `settings.json` and `Recipe.settings` have them.
type Values = dict[str, Any]

# The policy of `rlagents play` and of evaluations.
TEST_EPSILON = 0.001
ATARI_ONLY = ("clip_rewards", "life_loss", "fire_on_reset", "protocol", "mode", "difficulty")
_NETWORKS = (*SCREEN_SIZES, "mlp")


@dataclass(frozen=True, kw_only=True)
class Settings(ABC):
    """What every preset lets one change. Each field is a name for `--set`, and its type says what that takes."""

    clip_rewards: bool = True
    life_loss: bool = True
    fire_on_reset: bool = True
    network: str = "nature"
    window_length: int = 4
    gamma: float = 0.99
    optimizer: str = "adam"
    learning_rate: float = 1e-4
    adam_epsilon: float = 1e-5
    # A run lists the settings below only where they are given.
    protocol: str | None = None
    mode: int | None = None
    difficulty: int | None = None
    screen_size: int | None = None
    wrappers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.screen_size is not None:
            checks.whole_number("screen_size", self.screen_size, 8, 210)
            if (fixed := SCREEN_SIZES.get(self.network, self.screen_size)) != self.screen_size:
                raise ValueError(f"screen_size must be {fixed} for the {self.network} network, got {self.screen_size}")

    @abstractmethod
    def make_agent(
        self, observations: spaces.Box, actions: Any, seed: int | None
    ) -> tuple[NetworkAgent, list[Callback]]:
        """The compiled agent, and the callbacks that are part of its learning."""

    def check_actions(self, game: str, actions: spaces.Space[Any]) -> None:
        if not isinstance(actions, spaces.Discrete) and not _is_continuous(actions):
            raise ValueError(
                f"{game} must have Discrete actions or a Box of floats, got {actions}. A wrapper can give it such."
            )

    def values(self) -> Values:
        given = asdict(self) | {"wrappers": list(self.wrappers) or None}
        return {name: value for name, value in given.items() if value is not None}

    def changed(self, changes: Mapping[str, object]) -> Self:
        """A copy with `changes`, each checked for its kind of value."""
        kinds = {field.name: field.type for field in fields(self)}
        return replace(self, **{name: _checked(name, value, kinds[name]) for name, value in changes.items()})

    def make_optimizer(self, updates_to_halve: float = 0) -> keras.Optimizer:
        import keras

        from ..networks.any_input import HEADS
        from ..networks.torsos import HEAD_WEIGHTS

        rate = checks.positive("learning_rate", self.learning_rate)
        epsilon = checks.positive("adam_epsilon", self.adam_epsilon)
        if updates_to_halve:
            rate = keras.optimizers.schedules.InverseTimeDecay(rate, updates_to_halve, 1.0)
        if checks.one_of("optimizer", self.optimizer, ("adam", "muon")) == "adam":
            return keras.optimizers.Adam(rate, epsilon=epsilon)
        # Muon moves the hidden layers' weights by about `rate` in each update, and leaves the rest to Adam.
        return keras.optimizers.Muon(
            rate,
            epsilon=epsilon,
            weight_decay=None,
            adam_weight_decay=None,
            exclude_layers=[HEAD_WEIGHTS if self.network in SCREEN_SIZES else HEADS],
            rms_rate=1.0,
        )


@dataclass(frozen=True, kw_only=True)
class DQNSettings(Settings):
    """The defaults are the `nature` preset's."""

    batch_size: int = 32
    nb_steps_warmup: int = 50_000
    train_interval: int = 4
    target_model_update: float = 10_000.0
    delta_clip: float = 1.0
    n_step: int = 1
    enable_double_dqn: bool = False
    enable_dueling_network: bool = False
    dueling_type: str = "avg"
    nb_atoms: int = 1
    v_min: float = -10.0
    v_max: float = 10.0
    noisy: bool = False
    overlap: bool = True
    average_steps: int = 0
    limit: int = 1_000_000
    prioritized: bool = False
    alpha: float = 0.5
    beta: float = 0.4
    learning_rate_halving: int = 0
    eps_start: float = 1.0
    eps_end: float = 0.1
    eps_steps: int = 1_000_000
    # A run lists the settings below only where they are given.
    histogram: bool | None = None
    compress_rewards: bool | None = None
    action_gap: float | None = None
    persistent: bool | None = None

    def check_actions(self, game: str, actions: spaces.Space[Any]) -> None:
        if _is_continuous(actions):
            fitting = "ppo" if self.network in SCREEN_SIZES else "control"
            raise ValueError(f"{game} has continuous actions, which a DQN cannot take. The {fitting} preset fits it.")
        super().check_actions(game, actions)

    def make_agent(self, observations: spaces.Box, actions: Any, seed: int | None) -> tuple[DQNAgent, list[Callback]]:
        from rlcallbacks import EpsilonAnnealer

        from ..agents.dqn.agent import DQNAgent
        from ..fastpath.threads import spare_one_core
        from ..memory import PrioritizedMemory, SequentialMemory
        from ..networks.any_input import for_dqn
        from ..policy import EpsGreedyQPolicy, PersistentEpsGreedyQPolicy

        # Before the network, whose first variable fixes TensorFlow's threads.
        spare_one_core()
        agent = DQNAgent(
            for_dqn(self.network, observations, self.window_length, int(actions.n)),
            PersistentEpsGreedyQPolicy() if self.persistent else EpsGreedyQPolicy(),
            EpsGreedyQPolicy(TEST_EPSILON),
            nb_actions=int(actions.n),
            memory=PrioritizedMemory(self.limit, self.window_length, alpha=self.alpha, beta=self.beta)
            if self.prioritized
            else SequentialMemory(self.limit, self.window_length),
            seed=seed,
            gamma=self.gamma,
            batch_size=self.batch_size,
            nb_steps_warmup=self.nb_steps_warmup,
            train_interval=self.train_interval,
            target_model_update=self.target_model_update,
            delta_clip=self.delta_clip,
            n_step=self.n_step,
            enable_double_dqn=self.enable_double_dqn,
            enable_dueling_network=self.enable_dueling_network,
            dueling_type=self.dueling_type,
            nb_atoms=self.nb_atoms,
            v_min=self.v_min,
            v_max=self.v_max,
            noisy=self.noisy,
            overlap=self.overlap,
            average_steps=self.average_steps,
            histogram=bool(self.histogram),
            compress_rewards=bool(self.compress_rewards),
            action_gap=self.action_gap or 0.0,
        )
        agent.compile(self.make_optimizer(self.learning_rate_halving / agent.train_interval))
        start, end = checks.number("eps_start", self.eps_start, 0, 1), checks.number("eps_end", self.eps_end, 0, 1)
        return agent, [EpsilonAnnealer(None, start, end, checks.whole_number("eps_steps", self.eps_steps))]


@dataclass(frozen=True, kw_only=True)
class PPOSettings(Settings):
    network: str = "small"
    learning_rate: float = 5e-4
    rollout_steps: int = 128
    batch_size: int = 256
    nb_epochs: int = 4
    lam: float = 0.95
    clip_range: float = 0.2
    value_coef: float = 0.5
    entropy_coef: float = 0.01
    max_grad_norm: float = 0.5

    def make_agent(self, observations: spaces.Box, actions: Any, seed: int | None) -> tuple[PPOAgent, list[Callback]]:
        from ..agents.ppo.agent import PPOAgent
        from ..fastpath.threads import follow_quota
        from ..networks.any_input import for_ppo

        # Before the network, whose first variable fixes TensorFlow's threads.
        follow_quota()
        agent = PPOAgent(
            for_ppo(self.network, observations, self.window_length, spaces.flatdim(actions)),
            actions,
            seed=seed,
            rollout_steps=self.rollout_steps,
            batch_size=self.batch_size,
            nb_epochs=self.nb_epochs,
            gamma=self.gamma,
            lam=self.lam,
            clip_range=self.clip_range,
            value_coef=self.value_coef,
            entropy_coef=self.entropy_coef,
            max_grad_norm=self.max_grad_norm,
            window_length=self.window_length,
        )
        agent.compile(self.make_optimizer())
        return agent, []


def _is_continuous(actions: spaces.Space[Any]) -> bool:
    return isinstance(actions, spaces.Box) and actions.dtype.kind == "f"


def checked_wrappers(value: object) -> tuple[str, ...]:
    names = value if isinstance(value, list | tuple) else [value]
    return tuple(user_code.reference("a wrapper", name) for name in names)


def _checked(name: str, value: object, kind: object) -> Any:
    if name == "wrappers":
        return checked_wrappers(value)
    if name == "network":
        if user_code.is_reference(value):
            return user_code.reference(name, value)
        return checks.one_of("network, unless it is your own MODULE:NAME,", value, _NETWORKS)
    if value is None and kind in (int | None, str | None, bool | None, float | None):
        return None
    if name == "protocol":
        return checks.one_of(name, value, PROTOCOLS)
    if kind in (int, int | None):
        return checks.whole_number(name, value, 0)
    if kind in (float, float | None):
        return checks.number(name, value)
    if type(value) is not (bool if kind == bool | None else kind):
        raise ValueError(f"{name} must be {'a name' if kind is str else 'true or false'}, got {value!r}")
    return value
