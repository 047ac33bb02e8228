"""How each kind of object in a hand-written loop is saved. Nothing here imports a framework."""

import inspect
import random
from collections import deque
from collections.abc import Mapping
from functools import partial
from os import PathLike
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import Env, Space
from gymnasium.vector import VectorEnv

from ..formats.weights import LayerWeights, weights_by_layer
from ..state import attribute_state, is_plain, restore_attributes
from .data import as_array, is_tensor, keeping_parameters, refill, restored, stored
from .errors import CheckpointError
from .settings.attributes import attribute_settings, own_settings
from .settings.keras_settings import model_settings, optimizer_settings
from .settings.setting import Compared, Setting, fixed
from .settings.starts import typed_items

_KINDS = (
    "an object with get_state and set_state, or with state_dict and load_state_dict; a Keras model or optimizer; "
    "a NumPy array or a tensor; a random generator; a list, deque or dict of plain values; or an object that "
    "holds such values"
)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class Part:
    """An object with `get_state` and `set_state`. The other kinds are subclasses."""

    is_network = False

    def __init__(self, name: str, value: Any) -> None:
        self.name, self.value = name, value

    def check(self) -> None:
        """Refuse now what would otherwise fail at the first save."""

    def get_state(self) -> Any:
        state = self.value.get_state()
        if not is_plain(state := stored(state, in_pieces=True)):
            raise ValueError(f"{self.name}.get_state() must return arrays, numbers, strings and containers of those")
        return state

    def set_state(self, state: Any) -> None:
        self.value.set_state(restored(state))

    def settings(self) -> dict[str, Setting]:
        return attribute_settings(self.value, f"{self.name}.")

    def shapes(self) -> list[list[int]]:
        return []

    def learning_rate(self) -> float | None:
        return None

    def layer_weights(self) -> LayerWeights:
        return {}


class _Data(Part):
    """Filled in place, since the loop holds the same object."""

    def check(self) -> None:
        self.get_state()

    def get_state(self) -> Any:
        if not is_plain(state := stored(self.value, in_pieces=True)):
            raise ValueError(
                f"{self.name} must hold only arrays, numbers, strings and containers of those. "
                "Give each network or optimizer a name of its own among the saved objects."
            )
        return state

    def set_state(self, state: Any) -> None:
        refill(self.value, restored(state))

    def settings(self) -> dict[str, Setting]:
        if isinstance(self.value, dict):
            return typed_items(self.value, self.name)
        return {f"{self.name}.maxlen": fixed(self.value.maxlen)} if isinstance(self.value, deque) else {}


class _Attributes(Part):
    """An object that keeps its data in attributes, such as the replay buffer of a tutorial or of Stable-Baselines3."""

    def __init__(self, name: str, value: Any, objects: Mapping[str, Any]) -> None:
        super().__init__(name, value)
        self._attributes = {
            attribute: each
            for attribute, each in vars(value).items()
            if not (_is_fixture(each) or any(each is other for other in objects.values()))
        }

    def check(self) -> None:
        # Arrays are fine whatever they hold, and a buffer's may be many GB.
        self._stored({name: each for name, each in self._attributes.items() if not is_plain(each)})

    def get_state(self) -> Any:
        generators = attribute_state(SimpleNamespace(**self._generators()))
        return {"generators": generators, "data": self._stored(self._attributes)}

    def set_state(self, state: Any) -> None:
        restore_attributes(self.value, state["generators"])
        for attribute, saved in restored(state["data"]).items():
            current = self._attributes.get(attribute)
            if any(isinstance(current, kind) and isinstance(saved, kind) for kind in (list, deque, dict, set)):
                refill(current, saved)
            else:
                vars(self.value)[attribute] = keeping_parameters(current, saved)

    def settings(self) -> dict[str, Setting]:
        deques = {name: each for name, each in self._attributes.items() if isinstance(each, deque)}
        lengths = {f"{self.name}.{name}.maxlen": fixed(each.maxlen) for name, each in deques.items()}
        return own_settings(self.value, f"{self.name}.", scalars_only=True) | lengths

    def _generators(self) -> dict[str, Any]:
        return {name: each for name, each in self._attributes.items() if isinstance(each, _GENERATORS)}

    def _stored(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        state = {}
        for name, each in attributes.items():
            if isinstance(each, _GENERATORS):
                continue
            if not is_plain(each := stored(each, in_pieces=True)):
                raise ValueError(
                    f"{self.name}.{name} cannot be saved as an attribute, got {type(each).__name__}. Give it a name "
                    f"of its own among the saved objects, or give {self.name} get_state and set_state."
                )
            state[name] = each
        return state


class _Array(Part):
    """A NumPy array, a PyTorch tensor, or a variable of Keras or TensorFlow."""

    def get_state(self) -> Any:
        return stored(self.value if is_tensor(self.value) else np.asarray(self.value), in_pieces=True)

    def set_state(self, state: Any) -> None:
        if is_tensor(self.value):
            self.value.detach().copy_(restored(state))
        elif isinstance(self.value, np.ndarray):
            self.value[...] = restored(state)
        else:
            self.value.assign(restored(state))

    def settings(self) -> dict[str, Setting]:
        return {}

    def shapes(self) -> list[list[int]]:
        return [list(self.value.shape)]


class _Generator(Part):
    def get_state(self) -> Any:
        return attribute_state(SimpleNamespace(generator=self.value))

    def set_state(self, state: Any) -> None:
        restore_attributes(SimpleNamespace(generator=self.value), state)

    def settings(self) -> dict[str, Setting]:
        return {}


class _KerasModel(Part):
    is_network = True

    def __init__(self, name: str, value: Any) -> None:
        super().__init__(name, value)
        if not value.built:
            raise ValueError(f"{name} must be built: start it with keras.Input, or call it once")

    def get_state(self) -> Any:
        # Unlike its weights, a model's variables include the seeds of its dropout layers.
        return [np.array(variable) for variable in self.value.variables]

    def set_state(self, state: Any) -> None:
        for variable, array in zip(self.value.variables, state, strict=False):
            variable.assign(array)

    def settings(self) -> dict[str, Setting]:
        return model_settings(self.value, self.name)

    def shapes(self) -> list[list[int]]:
        return [list(weight.shape) for weight in self.value.weights]

    def layer_weights(self) -> LayerWeights:
        return weights_by_layer(self.value)


class _KerasOptimizer(Part):
    """It makes its variables at its first update, so a checkpoint also says which weights it trains."""

    def __init__(self, name: str, value: Any, objects: Mapping[str, Any]) -> None:
        super().__init__(name, value)
        self._weights = {
            (owner, index): weight
            for owner, each in objects.items()
            for index, weight in enumerate(each.weights if _is_keras(each, "Layer") else [each])
        }

    def get_state(self) -> Any:
        places = {id(weight): place for place, weight in self._weights.items()}
        trained = [places.get(id(weight)) for weight in self.value._trainable_variables]
        return {"trained": trained, "variables": [np.array(variable) for variable in self.value.variables]}

    def set_state(self, state: Any) -> None:
        if state["trained"] and not self.value.built:
            if not all(place in self._weights for place in state["trained"]):
                raise CheckpointError(
                    f"{self.name} trains weights that are not among the saved objects. Add their model, or call "
                    f"{self.name}.build(weights) first."
                )
            self.value.build([self._weights[place] for place in state["trained"]])
        for variable, array in zip(self.value.variables, state["variables"], strict=False):
            # An accepted change of optimizer may have other variables.
            if variable.shape == array.shape:
                variable.assign(array)

    def settings(self) -> dict[str, Setting]:
        schedule = self.value.get_config()["learning_rate"]
        rate = fixed(schedule["config"]) if isinstance(schedule, dict) else Setting(self.value, "learning_rate")
        return optimizer_settings(self.value, self.name) | {f"{self.name}.learning_rate": rate}

    def learning_rate(self) -> float:
        return float(np.asarray(self.value.learning_rate))


class _StateDict(Part):
    """PyTorch's modules, optimizers and schedulers, and whatever follows their convention."""

    def get_state(self) -> Any:
        if not is_plain(state := stored(self.value.state_dict())):
            raise ValueError(f"{self.name}.state_dict() must hold only tensors, numbers, strings and containers")
        return state

    def set_state(self, state: Any) -> None:
        self.value.load_state_dict(restored(state))


class _TorchModule(_StateDict):
    is_network = True

    def settings(self) -> dict[str, Setting]:
        layers = {name: layer for name, layer in self.value.named_modules() if not any(True for _ in layer.children())}
        return {f"{self.name}.{name}".rstrip("."): fixed(repr(layer)) for name, layer in layers.items()} | {
            f"{self.name}.layers": fixed([type(layer).__name__ for layer in layers.values()])
        }

    def shapes(self) -> list[list[int]]:
        return [list(weight.shape) for weight in self.value.parameters()]

    def layer_weights(self) -> LayerWeights:
        layers: LayerWeights = {}
        for path, tensor in self.value.state_dict().items():
            layer, _, name = path.rpartition(".")
            layers.setdefault(layer or self.name, {})[name] = as_array(tensor)
        return layers


class _TorchOptimizer(_StateDict):
    """Its state holds its arguments too, so without these settings a resume would undo an edit."""

    def settings(self) -> dict[str, Setting]:
        found = {self.name: fixed(type(self.value).__name__)}
        for index, group in enumerate(self.value.param_groups):
            prefix = f"{self.name}.{index}." if index else f"{self.name}."
            found |= {
                prefix + key: Setting(_Group(self.value, index), key, _compared(key))
                for key in group
                if key != "params"
            }
        return found

    def learning_rate(self) -> float:
        return float(self.value.param_groups[0]["lr"])


def _compared(argument: str) -> Compared:
    """Some of an optimizer's arguments only choose its kernels, and change with the hardware."""
    return Compared.NEVER if argument in ("foreach", "fused", "capturable", "differentiable") else Compared.ALWAYS


class _Group:
    """One of an optimizer's parameter groups, as attributes. A restore replaces the group's dict."""

    def __init__(self, optimizer: Any, index: int) -> None:
        vars(self).update(_optimizer=optimizer, _index=index)

    def __getattr__(self, key: str) -> Any:
        return self._optimizer.param_groups[self._index].get(key)

    def __setattr__(self, key: str, value: Any) -> None:
        self._optimizer.param_groups[self._index][key] = value


def as_part(name: str, value: Any, objects: Mapping[str, Any]) -> Part:
    """`objects` are all that are saved with it."""
    if isinstance(value, _GENERATORS):
        return _Generator(name, value)
    if _has(value, "get_state", "set_state"):
        return Part(name, value)
    if _is_keras(value, "Layer"):
        return _KerasModel(name, value)
    if _is_keras(value, "BaseOptimizer"):
        return _KerasOptimizer(name, value, objects)
    if _has(value, "state_dict", "load_state_dict"):
        if _has(value, "named_modules"):
            return _TorchModule(name, value)
        return (_TorchOptimizer if _has(value, "add_param_group") else _StateDict)(name, value)
    if isinstance(value, np.ndarray) or is_tensor(value) or _has(value, "assign", "numpy"):
        return _Array(name, value)
    if isinstance(value, list | deque | dict | set):
        return _Data(name, value)
    if getattr(value, "__dict__", None) and not _is_fixture(value):
        return _Attributes(name, value, objects)
    hint = " A number cannot be restored in place; put it into a dict." if isinstance(value, int | float) else ""
    raise ValueError(f"{name} cannot be saved: it must be {_KINDS}, got {type(value).__name__}.{hint}")


def compiled_optimizer(value: Any) -> object:
    return getattr(value, "optimizer", None) if _is_keras(value, "Model") else None


def _is_fixture(value: object) -> bool:
    """Whether this is something that the script makes anew, and in which nothing is learned."""
    is_code = inspect.isroutine(value) or isinstance(value, type | ModuleType | partial)
    is_of_torch = type(value).__module__ == "torch" and type(value).__name__ in ("device", "dtype")
    return is_code or is_of_torch or isinstance(value, Space | Env | VectorEnv | np.dtype | PathLike)


def _has(value: object, *methods: str) -> bool:
    return all(callable(getattr(value, method, None)) for method in methods)


def _is_keras(value: object, name: str) -> bool:
    return any(kind.__name__ == name and kind.__module__.startswith("keras.") for kind in type(value).__mro__)
