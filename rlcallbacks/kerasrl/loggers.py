"""keras-rl2's own callbacks, taught about rich `info`, resumed runs and machines with no screen.

The classes themselves are changed, because scripts subclass them.
"""

from numbers import Real
from typing import Any

import numpy as np
from rl.callbacks import FileLogger, ModelIntervalCheckpoint, TrainEpisodeLogger, TrainIntervalLogger, Visualizer

from ..state import State, is_plain
from . import display

_log_step = TrainIntervalLogger.on_step_end


def install() -> None:
    Visualizer.on_action_end = lambda self, action, logs: display.visualize(self.env)
    TrainIntervalLogger.on_step_end = _log_numbers_only
    FileLogger.get_state, FileLogger.set_state = _logged_episodes, _resume_file_logger
    for kind, resume in (
        (TrainIntervalLogger, _resume_interval_logger),
        (TrainEpisodeLogger, lambda self, state: setattr(self, "step", self.model.step)),
        (ModelIntervalCheckpoint, lambda self, state: setattr(self, "total_steps", self.model.step)),
    ):
        # All that these need is the agent's step.
        kind.get_state, kind.set_state = lambda self: {}, resume


def _log_numbers_only(self: Any, step: int, logs: dict[str, Any]) -> None:
    """The logger averages every value in `info`, and expects the keys of an interval's first step at all others."""
    numbers = {key: value for key, value in logs["info"].items() if isinstance(value, Real | np.bool_)}
    names = numbers if self.info_names is None else self.info_names
    _log_step(self, step, logs | {"info": {name: numbers.get(name, np.nan) for name in names}})


def _resume_interval_logger(self: Any, state: State) -> None:
    self.step = self.model.step
    # It insists on a row for each step of the interval.
    self.metrics = [[np.nan] * len(self.model.metrics_names)] * (self.step % self.interval)


def _logged_episodes(self: Any) -> State:
    return {key: np.array(values).tolist() for key, values in self.data.items() if is_plain(values)}


def _resume_file_logger(self: Any, state: State) -> None:
    self.data = state
