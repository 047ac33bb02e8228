"""Steps per second of examples/atari_dqn.py on keras-rl2, and of its port on rlagents.

Method: each round starts one process for each host, in alternating order. The process builds the agent with the
script's own `build` (its float32 Nature network, its Processor, one environment, an update every 4 steps), with a
short warm-up. Once the first updates are done it times `--steps` steps as the script starts, with epsilon near 1,
and as many with the script's final epsilon of 0.1. Both are given because rlagents calls no network for a random
action. The ratio is the median over rounds of rlagents / keras-rl2.
"""

import argparse
import importlib
import json
import runpy
import statistics
import sys
import time
from pathlib import Path

from rlcallbacks import Callback
from timing import alternating, last_line

EXAMPLES = Path(__file__).parents[1] / "examples"
SCRIPTS = {"keras-rl2": "atari_dqn.py", "rlagents": "atari_dqn_ported.py"}
EPSILONS = (1.0, 0.1)
WARMUP, SETTLING = 100, 20


class Timer(Callback):
    """Each phase is a few untimed steps, which build the graphs, and then `steps` timed ones."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.speeds: list[float] = []

    def on_boundary(self) -> None:
        phase, position = divmod(self.run.step - WARMUP, SETTLING + self.steps)
        if phase >= 0 and position == SETTLING:
            self.started = time.perf_counter()
        elif phase >= 1 and position == 0:
            self.speeds.append(self.steps / (time.perf_counter() - self.started))
            self.model.policy.value_max = EPSILONS[-1]


def measure(host: str, steps: int) -> list[float]:
    if host == "keras-rl2":
        importlib.import_module("rlcallbacks.kerasrl")
    env, agent = runpy.run_path(str(EXAMPLES / SCRIPTS[host]))["build"](WARMUP)
    timer = Timer(steps)
    agent.fit(env, WARMUP + len(EPSILONS) * (SETTLING + steps), callbacks=[timer], verbose=0)
    return timer.speeds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=700, help="timed steps at each epsilon")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--host", choices=SCRIPTS, help="measure one host once, in this process")
    args = parser.parse_args()
    if args.host:
        print(json.dumps(measure(args.host, args.steps)))
        return
    rounds = [
        {
            host: json.loads(last_line([sys.executable, __file__, "--host", host, "--steps", args.steps]))
            for host in order
        }
        for order in alternating(list(SCRIPTS), args.rounds)
    ]
    for phase, epsilon in enumerate(EPSILONS):
        old, new = ([speeds[host][phase] for speeds in rounds] for host in SCRIPTS)
        ratios = [ours / theirs for theirs, ours in zip(old, new, strict=True)]
        print(
            f"epsilon {epsilon}: keras-rl2 {statistics.median(old):.0f} steps/s, "
            f"rlagents {statistics.median(new):.0f}, "
            f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
