"""What the benchmarks share."""

import os
import subprocess
import sys
from time import perf_counter

from rlcallbacks import Callback
from turns import pass_turn


class Window(Callback):
    """Times the steps from `first` to `last`, and then stops the run."""

    def __init__(self, first, last):
        self.first, self.last, self.start = first, last, None

    def on_settled(self):
        step = self.run.step
        if self.start is None and step >= self.first:
            self.start = step, perf_counter()
        elif step >= self.last:
            self.steps_per_second = (step - self.start[0]) / (perf_counter() - self.start[1])
            self.run.stop()


class Turns(Callback):
    """Passes the turn at step `first`, and after every `size` steps from there."""

    def __init__(self, first, size):
        self.due, self.size = first, size

    def on_settled(self):
        if self.run.step >= self.due:
            self.due += self.size
            pass_turn()


class ExitAtFirstStep(Callback):
    def on_step_end(self, step, logs):
        os._exit(0)


def train_with(callback, *arguments):
    """Run `rlagents train` in this process, with one more callback."""
    from rlagents.cli import main, train

    usual = train.make_callbacks
    train.make_callbacks = lambda *given: [*usual(*given), callback]
    main(["train", *arguments], standalone_mode=False)


def last_line(command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stdout + result.stderr)
    return result.stdout.splitlines()[-1]
