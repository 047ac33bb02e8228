"""Steps per second of examples/atari_dqn.py on keras-rl2, and of its port on rlagents.

Method: each round starts one process for each host. It builds the agent with the script's own `build` (its float32
Nature network, its Processor, one environment, an update every 4 steps), with a short warm-up. Once the first updates
are done, the two take turns of 40 steps: first as the script starts, with epsilon near 1, and then as many with the
script's final epsilon of 0.1. Both are given because rlagents calls no network for a random action. The ratio is the
median over rounds of rlagents / keras-rl2.
"""

import argparse
import importlib
import runpy
import statistics
import sys
from pathlib import Path

from rlcallbacks import Callback
from timing import Turns
from turns import take_turns

EXAMPLES = Path(__file__).parents[1] / "examples"
SCRIPTS = {"keras-rl2": "atari_dqn.py", "rlagents": "atari_dqn_ported.py"}
EPSILONS = (1.0, 0.1)
WARMUP, TURN_STEPS = 100, 40
# At each epsilon. The first builds the graphs, and is not counted.
TURNS = 19


class Schedule(Callback):
    def on_boundary(self) -> None:
        if self.run.step == WARMUP + TURNS * TURN_STEPS:
            self.model.policy.value_max = EPSILONS[-1]


def contend(host: str) -> None:
    if host == "keras-rl2":
        importlib.import_module("rlcallbacks.kerasrl")
    env, agent = runpy.run_path(str(EXAMPLES / SCRIPTS[host]))["build"](WARMUP)
    agent.fit(env, 10**6, callbacks=[Schedule(), Turns(WARMUP, TURN_STEPS)], verbose=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--host", choices=SCRIPTS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.host:
        contend(args.host)
        return
    commands = {host: [sys.executable, __file__, "--host", host] for host in SCRIPTS}
    rounds = [take_turns(commands, len(EPSILONS) * TURNS) for _ in range(args.rounds)]
    for phase, epsilon in enumerate(EPSILONS):
        counted = slice(phase * TURNS + 1, (phase + 1) * TURNS)
        old, new = ([TURN_STEPS / statistics.mean(seconds[host][counted]) for seconds in rounds] for host in SCRIPTS)
        ratios = [ours / theirs for theirs, ours in zip(old, new, strict=True)]
        print(
            f"epsilon {epsilon}: keras-rl2 {statistics.median(old):.0f} steps/s, "
            f"rlagents {statistics.median(new):.0f}, "
            f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
