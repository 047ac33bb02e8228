"""keras-rl's policies. Each owns its random generator, which its agent seeds unless `seed` is given."""

from typing import Any

import numpy as np

from rlcallbacks.state import new_generator
from rlcallbacks.support import checks, schedules

from .support.serializable import Serializable


class Policy(Serializable):
    """Override `select_action(q_values)`, which gets one-dimensional Q-values at every step."""

    agent: Any = None
    _generator: np.random.Generator | None = None
    _settings: tuple[str, ...] = ()

    def __init__(self, seed: int | None = None) -> None:
        self._generator = None if seed is None else new_generator(seed)

    @property
    def _random(self) -> np.random.Generator:
        if self._generator is None:
            self._generator = new_generator()
        return self._generator

    def reseed(self, generator: np.random.Generator) -> None:
        self._generator = generator

    def _set_agent(self, agent: Any) -> None:
        """Under the name by which keras-rl's own agents call it. Those have no seeds to give."""
        self.agent = agent
        if self._generator is None and hasattr(agent, "draw_seed"):
            self._generator = new_generator(agent.draw_seed())

    @property
    def metrics_names(self) -> list[str]:
        return []

    @property
    def metrics(self) -> list[float]:
        return []

    def select_action(self, q_values: np.ndarray) -> Any:
        action = self.blind_action(len(q_values))
        return self.informed_action(q_values) if action is None else action

    def blind_action(self, nb_actions: int) -> int | None:
        """The action, if this time it does not depend on the Q-values. The network is then not called."""
        return None

    def informed_action(self, q_values: np.ndarray) -> Any:
        """The action, when `blind_action` gave none."""
        raise NotImplementedError(f"{type(self).__name__} must define select_action(q_values)")

    def get_config(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._settings if hasattr(self, name)}


def acts_in_two_stages(policy: Any) -> bool:
    """False for a policy with its own `select_action`, which must see the Q-values at every step."""
    own = getattr(policy.select_action, "__func__", None)
    if own is LinearAnnealedPolicy.select_action:
        return acts_in_two_stages(policy.inner_policy)
    return own is Policy.select_action


class GreedyQPolicy(Policy):
    def informed_action(self, q_values: np.ndarray) -> int:
        return int(np.argmax(q_values))


class EpsGreedyQPolicy(GreedyQPolicy):
    """A random action with probability `eps`, and otherwise the best."""

    _settings = ("eps",)

    def __init__(self, eps: float = 0.1, seed: int | None = None) -> None:
        super().__init__(seed)
        self.eps = checks.number("eps", eps, 0)

    def blind_action(self, nb_actions: int) -> int | None:
        return int(self._random.integers(nb_actions)) if self._random.random() < self.eps else None


class PersistentEpsGreedyQPolicy(EpsGreedyQPolicy):
    """Holds each random action for a heavy-tailed time, and so reaches further (Dabney et al., 2021).

    `eps` is still the share of steps that are random.
    """

    _STEPS = np.arange(1, 61)
    _CHANCES = _STEPS**-2.0 / np.sum(_STEPS**-2.0)
    _MEAN_STEPS = float(_STEPS @ _CHANCES)

    def __init__(self, eps: float = 0.1, seed: int | None = None) -> None:
        super().__init__(eps, seed)
        # By environment: the action, and for how many more steps it is held.
        self._held: dict[int, tuple[int, int]] = {}

    def blind_action(self, nb_actions: int) -> int | None:
        lane, eps = getattr(self.agent, "acting_lane", 0), min(self.eps, 1)
        action, steps = self._held.pop(lane, (0, 0))
        if not steps:
            if self._random.random() >= eps / (eps + (1 - eps) * self._MEAN_STEPS):
                return None
            action, steps = (
                int(self._random.integers(nb_actions)),
                int(self._random.choice(self._STEPS, p=self._CHANCES)),
            )
        self._held[lane] = action, steps - 1
        return action


class BoltzmannQPolicy(Policy):
    """Samples from the softmax of the Q-values over `tau`, each clipped to `clip`."""

    _settings: tuple[str, ...] = ("tau", "clip")

    def __init__(self, tau: float = 1.0, clip: tuple[float, float] = (-500.0, 500.0), seed: int | None = None) -> None:
        super().__init__(seed)
        self.tau, self.clip = checks.positive("tau", tau), clip

    def informed_action(self, q_values: np.ndarray) -> int:
        logits = np.clip(np.asarray(q_values, float) / self.tau, *self.clip)
        # The largest of logits plus Gumbel noise is a draw from their softmax.
        return int(np.argmax(logits + self._random.gumbel(size=len(logits))))


class MaxBoltzmannQPolicy(BoltzmannQPolicy):
    """A Boltzmann draw with probability `eps`, and otherwise the best action (Wiering, 1999)."""

    _settings = ("eps", "tau", "clip")

    def __init__(
        self, eps: float = 0.1, tau: float = 1.0, clip: tuple[float, float] = (-500.0, 500.0), seed: int | None = None
    ) -> None:
        super().__init__(tau, clip, seed)
        self.eps = checks.number("eps", eps, 0)

    def informed_action(self, q_values: np.ndarray) -> int:
        return super().informed_action(q_values) if self._random.random() < self.eps else int(np.argmax(q_values))


class BoltzmannGumbelQPolicy(Policy):
    """Gumbel noise that shrinks as an action is tried (Cesa-Bianchi et al., 2017). For training only."""

    _settings = ("C",)

    def __init__(self, C: float = 1.0, seed: int | None = None) -> None:
        super().__init__(seed)
        self.C = checks.positive("C", C)
        self.action_counts: np.ndarray | None = None

    def informed_action(self, q_values: np.ndarray) -> int:
        if self.agent is not None and not self.agent.training:
            raise ValueError("test_policy must not be a BoltzmannGumbelQPolicy, which is for training only")
        if self.action_counts is None or (self.agent is not None and self.agent.step == 0):
            self.action_counts = np.ones(len(q_values))
        action = int(
            np.argmax(q_values + self.C / np.sqrt(self.action_counts) * self._random.gumbel(size=len(q_values)))
        )
        self.action_counts[action] += 1
        return action


class SoftmaxPolicy(Policy):
    """Samples from given probabilities."""

    def select_action(self, nb_actions: int, probs: np.ndarray) -> int:  # type: ignore[override]
        return int(self._random.choice(nb_actions, p=probs))


class LinearAnnealedPolicy(Policy):
    """Moves an attribute of `inner_policy` from `value_max` to `value_min` over `nb_steps`."""

    _settings = ("attr", "value_max", "value_min", "value_test", "nb_steps", "inner_policy")

    def __init__(
        self, inner_policy: Any, attr: str, value_max: float, value_min: float, value_test: float, nb_steps: int
    ) -> None:
        if not hasattr(inner_policy, attr):
            raise ValueError(f"attr must be an attribute of {type(inner_policy).__name__}, got {attr!r}")
        super().__init__()
        self.inner_policy, self.attr = inner_policy, attr
        self.value_max, self.value_min, self.value_test = value_max, value_min, value_test
        self.nb_steps = checks.positive("nb_steps", nb_steps)

    def _set_agent(self, agent: Any) -> None:
        self.agent = agent
        if hasattr(self.inner_policy, "_set_agent"):
            self.inner_policy._set_agent(agent)

    @property
    def metrics_names(self) -> list[str]:
        return [f"mean_{self.attr}"]

    @property
    def metrics(self) -> list[float]:
        return [getattr(self.inner_policy, self.attr)]

    def get_current_value(self) -> float:
        if not self.agent.training:
            return self.value_test
        return schedules.linear(self.value_max, self.value_min, self.nb_steps, self.agent.step)

    def select_action(self, *arguments: Any, **keywords: Any) -> Any:
        setattr(self.inner_policy, self.attr, self.get_current_value())
        return self.inner_policy.select_action(*arguments, **keywords)

    def blind_action(self, nb_actions: int) -> Any:
        setattr(self.inner_policy, self.attr, self.get_current_value())
        return self.inner_policy.blind_action(nb_actions)

    def informed_action(self, q_values: np.ndarray) -> Any:
        return self.inner_policy.informed_action(q_values)
