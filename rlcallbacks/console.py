"""Messages for the person at the terminal."""

import sys

from tqdm import tqdm

# tqdm otherwise starts a thread that outlives the run.
tqdm.monitor_interval = 0


def say(message: str) -> None:
    """Print a line without tearing a progress bar."""
    tqdm.write(message, file=sys.stdout)
    sys.stdout.flush()
