"""How well `rlagents train` plays after some minutes, counted from its launch.

Each run is the real command in a new folder, stopped with Ctrl-C's signal when the time is up, or by `--stop-at` once
an evaluation reaches that score. The score is the mean of `rlagents play --latest` over 10 games. The process's
resident memory is noted every five seconds. Arguments after the known ones go to `rlagents train`. `--plot` draws the
training scores of every run in the folder instead.
"""

import argparse
import json
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from rlcallbacks.runs.folder import RunFolder
from timing import last_line

RLAGENTS = Path(sys.executable).with_name("rlagents")
SMOOTHING_GAMES = 16


def train(game, seed, minutes, folder, extra):
    """Returns the last step, the seconds, and pairs of step and megabytes."""
    folder.mkdir(parents=True)
    log, memory = folder / "log.txt", []
    with log.open("w") as output:
        command = [RLAGENTS, "train", game, f"--seed={seed}", f"--out={folder}", "--port=0", *extra]
        process, deadline = subprocess.Popen(command, stdout=output), time.monotonic() + 60 * minutes
        while process.poll() is None and (left := deadline - time.monotonic()) > 0:
            memory.append((latest_step(log), round(psutil.Process(process.pid).memory_info().rss / 1e6)))
            with suppress(subprocess.TimeoutExpired):
                process.wait(min(left, 5))
        seconds = 60 * minutes - max(deadline - time.monotonic(), 0)
        process.send_signal(signal.SIGINT)
        if process.wait():
            sys.exit(f"The run in {folder} failed.")
    return latest_step(log), seconds, memory


def latest_step(log):
    return int(["0", *re.findall(r"^step ([\d,]+)", log.read_text(), re.MULTILINE)][-1].replace(",", ""))


def measure(game, seed, options, extra):
    folder = options.folder / f"{game.replace('/', '_')}-{options.preset}-{seed}"
    step, seconds, memory = train(game, seed, options.minutes, folder, [f"--preset={options.preset}", *extra])
    played = json.loads(last_line([RLAGENTS, "play", folder, "--latest", "--json"]))
    (folder / "result.json").write_text(json.dumps({"step": step, "seconds": seconds, "memory": memory, **played}))
    trained = f"{played['step']:,} steps and {seconds / 60:.1f} minutes"
    print(f"{folder.name}: {played['mean']:.1f} after {trained}", flush=True)
    full = RunFolder(folder).read_settings()["settings"].get("limit", 0)
    if len(sizes := [size for at, size in memory if at > full]) >= 8:
        quarters = ", ".join(f"{np.median(part):,.0f}" for part in np.array_split(sizes, 4))
        print(f"  MB in each quarter of the run from step {full:,}: {quarters}", flush=True)


def plot(folder, path):
    import matplotlib.pyplot as plt

    runs = {}
    for log in sorted(folder.glob("*/episodes.jsonl")):
        settings = RunFolder(log.parent).read_settings()
        games = [json.loads(line) for line in log.read_text().splitlines()]
        runs.setdefault(settings["game"], {})[f"{settings['preset']}, seed {settings['seed']}"] = games
    rows = -(-len(runs) // 3)
    figure = plt.figure(figsize=(11, 2.8 * rows), layout="constrained")
    for position, (game, curves) in enumerate(runs.items(), 1):
        axes = figure.add_subplot(rows, 3, position, title=game, xlabel="thousand steps", ylabel="training score")
        for label, games in curves.items():
            steps, scores = np.array([(each["step"], each["score"]) for each in games]).T
            means = np.convolve(scores, np.full(SMOOTHING_GAMES, 1 / SMOOTHING_GAMES), "valid")
            axes.plot(steps[-len(means) :] / 1000, means, label=label, linewidth=1)
        axes.legend(fontsize="small")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--games", nargs="+", default=["Pong"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--preset", default="broad")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--stop-at", type=float)
    parser.add_argument("--folder", type=Path, default=Path("runs/benchmark-learning"))
    parser.add_argument("--plot", type=Path, metavar="FILE.png")
    options, extra = parser.parse_known_args()
    if options.plot:
        plot(options.folder, options.plot)
        return
    # In a shell's background job SIGINT is ignored, and the runs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if options.stop_at is not None:
        options.folder.mkdir(parents=True, exist_ok=True)
        (config := options.folder / "stop.toml").write_text(f"callbacks.Evaluator.stop_at = {options.stop_at}")
        extra.append(f"--config={config}")
    for game in options.games:
        for seed in options.seeds:
            measure(game, seed, options, extra)


if __name__ == "__main__":
    main()
