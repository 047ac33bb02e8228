"""Reading back what the callbacks wrote."""

import json

import av
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader


def frames(path):
    with av.open(str(path)) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def curves(logdir):
    """(step, number) points by tag, in the order written. Whatever is not a scalar has None."""
    found = {}
    for file in sorted(logdir.rglob("*tfevents*")):
        for event in EventFileLoader(str(file)).Load():
            for value in event.summary.value:
                number = value.tensor.float_val[0] if len(value.tensor.float_val) == 1 else None
                found.setdefault(value.tag, []).append((event.step, number))
    return found
