"""Timing processes that take short turns, so that all meet the same swings in the machine's speed.

A contender calls `pass_turn`, which freezes all its threads until its next turn. The peer's environment has none of
our packages, so only the standard library is used here.
"""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from time import perf_counter


def alternating(names, rounds):
    """The order of the contenders in each round, so that none always has the warmer machine."""
    return [names[::-1] if number % 2 else names for number in range(rounds)]


def pass_turn():
    signal.raise_signal(signal.SIGSTOP)


def take_turns(commands, turns):
    """The seconds that each named command took for each of the `turns` that follow its first `pass_turn`."""
    with ExitStack() as stack:
        output, processes = stack.enter_context(tempfile.TemporaryFile("w+")), {}

        def wait_for(name):
            if not os.WIFSTOPPED(os.waitpid(processes[name].pid, os.WUNTRACED)[1]):
                output.seek(0)
                sys.exit(f"{output.read()}{name} ended before its last turn")

        for name, command in commands.items():
            processes[name] = stack.enter_context(subprocess.Popen(map(str, command), stdout=output, stderr=output))
            stack.callback(processes[name].kill)
        for name in commands:
            wait_for(name)
        seconds = {name: [] for name in commands}
        for order in alternating(list(commands), turns):
            for name in order:
                started = perf_counter()
                processes[name].send_signal(signal.SIGCONT)
                wait_for(name)
                seconds[name].append(perf_counter() - started)
        return seconds
