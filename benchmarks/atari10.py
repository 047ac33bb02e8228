"""The default preset on Atari-10 (Aitchison et al., 2022), after five minutes on each game.

Each run is `rlagents train ALE/GAME-v5` with every default callback, sticky actions and no FIRE help. It is stopped
with Ctrl-C's signal five minutes after its launch. Once all have trained, the final weights of each play 10 games.
Runs that are in the folder already are not repeated. Arguments after the known ones go to `rlagents train`.
"""

import argparse
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from learning import RLAGENTS, train

from rlagents.envs.atari import FRAME_SKIP
from rlagents.envs.protocols import MAX_FRAMES
from rlagents.experiments import estimates
from rlagents.experiments.baselines import atari_name, normalised, published
from rlagents.support.cores import usable_cores
from timing import last_line

GAMES = [
    *("Amidar", "BattleZone", "Bowling", "DoubleDunk", "Frostbite"),
    *("KungFuMaster", "NameThisGame", "Phoenix", "Qbert", "Riverraid"),
]
BASELINES = ("rainbow_2M", "dqn_10M", "rainbow_10M", "dqn_200M")
# A reset may use up some of a game's frames.
CUT_STEPS = MAX_FRAMES // FRAME_SKIP - 100


def played(folder):
    if not (file := folder / "played.json").exists():
        file.write_text(last_line([RLAGENTS, "play", folder, "--latest", "--json"]))
    return json.loads(file.read_text())


def print_table(results):
    print(f"| Game | Seed | Steps | Score | Normalised | {' | '.join(BASELINES)} |")
    rows = {}
    for (game, seed), result in results.items():
        name = atari_name(game)
        row = normalised(name, [result["mean"], *(published(name).get(column, np.nan) for column in BASELINES)])
        rows.setdefault(game, []).append(row)
        cut = sum(length >= CUT_STEPS for length in result["lengths"])
        score = f"{result['mean']:,.1f}" + (f" ({cut} cut)" if cut else "")
        print(f"| {game} | {seed} | {result['step']:,} | {score} | {' | '.join(f'{each:.2f}' for each in row)} |")
    games = [np.transpose(each) for each in rows.values()]
    for label, row in (("Median", estimates.median(games)), ("IQM", estimates.iqm(games))):
        print(f"| {label} | | | | {' | '.join(f'{each:.2f}' for each in row)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--games", nargs="+", default=GAMES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--folder", type=Path, default=Path("runs/benchmark-atari10"))
    options, extra = parser.parse_known_args()
    # In a shell's background job SIGINT is ignored, and the runs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    folders = {(game, seed): options.folder / f"{game}-{seed}" for game in options.games for seed in options.seeds}
    for (game, seed), folder in folders.items():
        if not folder.exists():
            train(f"ALE/{game}-v5", seed, options.minutes, folder, ["--set=fire_on_reset=false", *extra])
    with ThreadPoolExecutor(usable_cores()) as pool:
        print_table(dict(zip(folders, pool.map(played, folders.values()), strict=True)))


if __name__ == "__main__":
    main()
