"""Calling a list of callbacks, at no cost for the hooks that they leave alone."""

from collections.abc import Callable, Sequence
from typing import Any

from ..callback import Callback, Logs

# Keras's own callbacks hear episodes as epochs, and steps as batches.
_KERAS_NAMES = {
    "on_episode_begin": "on_epoch_begin",
    "on_episode_end": "on_epoch_end",
    "on_step_begin": "on_batch_begin",
    "on_step_end": "on_batch_end",
}


class Hooks:
    """A hook that raises KeyboardInterrupt, keras-rl's way to end a run, causes `interrupt()` to be called."""

    def __init__(self, callbacks: Sequence[Any], interrupt: Callable[[], None]) -> None:
        self._interrupt = interrupt
        self._methods = {name: _methods(callbacks, name) for name in vars(Callback) if name.startswith("on_")}

    def call(self, name: str, *arguments: Any) -> None:
        for method in self._methods[name]:
            try:
                method(*arguments)
            except KeyboardInterrupt:
                self._interrupt()

    def tell(self, name: str, subject: Any, logs: Logs | None = None) -> None:
        """Call an episode, step or action hook as keras-rl does, with `logs` by keyword."""
        for method in self._methods[name]:
            try:
                method(subject, logs={} if logs is None else logs)
            except KeyboardInterrupt:
                self._interrupt()

    def end(self, logs: Logs) -> None:
        """Call every `on_train_end`, whatever the others raise."""
        failures = []
        for method in self._methods["on_train_end"]:
            try:
                method(logs)
            except Exception as failure:
                failures.append(failure)
        if failures:
            raise failures[0]


def _methods(callbacks: Sequence[Any], name: str) -> list[Callable[..., None]]:
    found = (
        getattr(callback, name, None) or getattr(callback, _KERAS_NAMES.get(name, name), None) for callback in callbacks
    )
    unused = getattr(Callback, name)
    return [method for method in found if callable(method) and getattr(method, "__func__", None) is not unused]
