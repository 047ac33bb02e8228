"""The one list of a run's settings. It feeds the refusal of a changed run, `settings.json` and HParams."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ...envs.environments import Environments
from ...state import State, numbered
from ..saving import Saving
from . import env_settings
from .edits import Edits
from .setting import Compared, Kept, fixed, settings_of
from .showing import for_show, is_for_show
from .starts import attribute_in, is_evidence, mark_as_trained


def named(callbacks: Iterable[Any]) -> dict[str, Any]:
    """Callbacks by class name, numbered from the second of a kind, so that their order may change."""
    listed = list(callbacks)
    kinds = (getattr(callback, "checkpoint_name", type(callback).__name__) for callback in listed)
    return dict(zip(numbered(kinds), listed, strict=True))


class Settings:
    """What the script says of the agent, and for a run also of its environments, callbacks and `fit`'s `arguments`.

    Make it before anything is restored or trained: `start` holds the values at that moment.
    """

    def __init__(
        self,
        saving: Saving,
        envs: Environments | None = None,
        callbacks: Iterable[Any] = (),
        arguments: State | None = None,
    ) -> None:
        self._saving, self._envs, self._blueprint = saving, envs, saving.blueprint()
        self._places = saving.all_settings() | {name: fixed(value) for name, value in (arguments or {}).items()}
        # A hand-written loop gives its seed as one of its settings.
        given = self._places["seed"].value() if "seed" in self._places else saving.seed()
        self.seed = given if isinstance(given, int) else None
        # A resume restores every generator, so another seed changes nothing. It may also come from the clock.
        self._places.setdefault("seed", fixed(self.seed)._replace(compared=Compared.NEVER))
        if envs is not None:
            shaping = {name: each for name, each in named(callbacks).items() if getattr(each, "hyperparameters", ())}
            self._places["callbacks"] = fixed(sorted(shaping))
            for name, callback in shaping.items():
                self._places |= settings_of(callback, callback.hyperparameters, f"{name}.")
            # Workers may come and go.
            if not envs.fed:
                self._places["envs"] = fixed(envs.count)
        self._compared = {name: place.compared for name, place in self._places.items()}
        self.start = {name: place.value() for name, place in self._places.items()}
        for name, (compared, value) in self._of_envs().items():
            self._compared[name], self.start[name] = compared, value

    def values(self, with_envs: bool = True) -> State:
        """The present values, some of which training may have moved."""
        found = {name: place.value() for name, place in self._places.items()}
        mark_as_trained(self._places if self._saving.agent.step else {})
        of_envs = self._of_envs(trained=True) if with_envs else {}
        return found | {name: value for name, (_, value) in of_envs.items() if name in self.start}

    def shown(self) -> State:
        """For people: the script's values, under the names that `rlagents train --set` takes where there are any."""
        listed = {}
        sets_epsilon = {"EpsilonAnnealer", "EpisodeRandomEpsilon"} & set(self.start.get("callbacks", ()))
        for name, value in self.start.items():
            compared = self._compared[name]
            shapes_run = compared is Compared.ALWAYS or (
                compared is Compared.UNLESS_MOVED and not name.startswith("env.")
            )
            repeats = is_evidence(name) or (name != attribute_in(name) and attribute_in(name) in self.start)
            if repeats:
                continue
            if shapes_run and not (name == "policy.eps" and sets_epsilon) and is_for_show(name, value):
                listed[self.label(name)] = for_show(value)
        if self.seed is not None:
            listed["seed"] = self.seed
        options = self._blueprint.options if self._blueprint else None
        recipe = {"preset": options["preset"], "seed": self.seed, **options["settings"]} if options else {}
        # The preset spells an optimizer's name its own way.
        return recipe | {name: value for name, value in listed.items() if str(value).lower() != recipe.get(name)}

    def label(self, name: str) -> str:
        return self._blueprint.labels.get(name, name) if self._blueprint else name

    def edits(self, saved: State) -> Edits:
        left = vars(self._saving.agent).get("_left_by_training", _Left()).values
        return Edits(self.start, self._compared, saved, left)

    @contextmanager
    def held(self, edits: Edits) -> Iterator[None]:
        """Around a restore. Afterwards a setting has the script's value, or training's if only that has changed it."""
        names = edits.scripts_own()
        own = Kept(place for name, place in self._places.items() if name in names)
        mark_as_trained(self._places)
        if self._envs:
            self._envs.visit(partial(env_settings.keep_aside, names))
        yield
        own.put_back()
        if self._envs:
            self._envs.visit(env_settings.put_back)

    def note_what_training_moved(self) -> None:
        values = self.values(with_envs=False)
        left = vars(self._saving.agent).setdefault("_left_by_training", _Left())
        left.values |= {name: value for name, value in values.items() if value != self.start[name]}

    def _of_envs(self, trained: bool = False) -> dict[str, tuple[Compared, Any]]:
        """One value for each name, or a list of them where the environments differ."""
        found: dict[str, tuple[Compared, list[Any]]] = {}
        for each in self._envs.visit(partial(env_settings.described, trained)) if self._envs else ():
            for name, (compared, value) in each.items():
                found.setdefault(name, (compared, []))[1].append(value)
        return {
            name: (compared, values[0] if values.count(values[0]) == len(values) else values)
            for name, (compared, values) in found.items()
        }


class _Left:
    """The values that training left in an agent. In a notebook they are still there when the next run starts."""

    def __init__(self) -> None:
        self.values: State = {}
