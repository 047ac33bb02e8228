"""What a worker's step costs in bytes and in the learner's time, and how many workers one learner can use.

A worker's player runs in this process, so that nothing competes for the cores. Each round times, in turn:
  - the worker playing and compressing some chunks, in CPU seconds, since a worker has one core;
  - the learner using those chunks beside its one local game, through `fit`: once with updates, and once without.
The workers that a learner can use are the median over rounds of the first time over the second. Bytes are those of
the chunks as sent, at the epsilon of a lone worker with untrained weights. The transport itself is not timed.
"""

import argparse
import os
import time
from statistics import median

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from rlagents import presets
from rlagents.rollouts.player import Player
from rlagents.rollouts.remote_games import CHUNK_STEPS, WEIGHTS_INTERVAL, worker_epsilon
from rlagents.rollouts.replay import ReplayedEnv
from rlcallbacks import Callback


class Feeder(Callback):
    """Hands over recorded chunks as they are needed, and stops the run when they are used up."""

    def __init__(self, chunks):
        self.chunks, self.envs = iter(chunks), [ReplayedEnv() for _ in chunks[0]]
        self.remote_steps = 0

    def on_step_end(self, step, logs):
        self.remote_steps += self.run.lane.index > 0

    def on_boundary(self):
        if not all(env.has_next_step() for env in self.envs):
            if (chunk := next(self.chunks, None)) is None:
                return self.run.stop()
            for env, packed in zip(self.envs, chunk, strict=True):
                env.extend(packed)


def learner_seconds(agent, env, chunks, updates):
    feeder = Feeder(chunks)
    agent.nb_steps_warmup = 0 if updates else 10**9
    start = time.perf_counter()
    agent.fit([env, *feeder.envs], 10**9, callbacks=[feeder], verbose=0)
    return (time.perf_counter() - start) / feeder.remote_steps


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--game", default="Pong")
    parser.add_argument("--preset", default="fast", choices=["fast", "nature", "rainbow"])
    parser.add_argument("--chunks", type=int, default=8, help="in each round")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    agent, env, _, settings = presets.build(options.game, options.preset, 1, seed=0)
    actor = presets.build(options.game, options.preset, 1, seed=0).agent
    agent.policy.eps = epsilon = worker_epsilon(0, 1, 0.0)
    nb_games = presets.PRESETS[options.preset].envs
    player = Player(
        lambda: actor, lambda seed: presets.make_env(options.game, settings, 1, seed), nb_games, CHUNK_STEPS, 0, 0
    )
    steps = options.chunks * nb_games * CHUNK_STEPS
    # The learner always replays from the first chunk, since a game must begin with its reset.
    opening = [player.play(None, epsilon) for _ in range(options.chunks)]
    for updates in (False, True):
        learner_seconds(agent, env, opening, updates)

    rounds = []
    for _ in range(options.rounds):
        start = time.process_time()
        size = sum(len(packed) for _ in range(options.chunks) for packed in player.play(None, epsilon))
        worker = (time.process_time() - start) / steps
        learner, intake = (learner_seconds(agent, env, opening, updates) for updates in (True, False))
        rounds.append((size / steps, worker, learner, intake, worker / learner))
    size, worker, learner, intake, workers = map(median, zip(*rounds, strict=True))
    weights = sum(weight.nbytes for weight in agent.model.get_weights())
    print(f"{options.game}, {options.preset}, {nb_games} games for each worker. For each remote step:")
    print(f"  sent to the learner   {size:,.0f} B (a raw frame is {env.observation_space.sample().nbytes:,} B)")
    print(f"  weights sent          {weights / WEIGHTS_INTERVAL:,.0f} B to each worker process or Ray node, at most")
    print(f"  worker time           {worker * 1e6:,.0f} us")
    print(f"  learner time          {learner * 1e6:,.0f} us ({intake * 1e6:,.0f} us without updates)")
    print(f"One learner can use {workers:.1f} workers.")


if __name__ == "__main__":
    main()
