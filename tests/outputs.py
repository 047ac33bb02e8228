"""Reading what a run leaves behind, with the tools that users read it with."""

import json
from pathlib import Path

import cv2
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader


def decoded_frames(path):
    """Every frame of a video as RGB, through OpenCV."""
    capture, frames = cv2.VideoCapture(str(path)), []
    while (result := capture.read())[0]:
        frames.append(result[1][..., ::-1])
    return frames


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def logged_events(logdir):
    return [
        event for path in sorted(Path(logdir).glob("events.*")) for event in LegacyEventFileLoader(str(path)).Load()
    ]


def logged(logdir, tag):
    return curves(logdir).get(tag, [])


def curves(logdir):
    """(step, value) entries by tag, with none of the purging that TensorBoard itself would do."""
    found = {}
    for event in logged_events(logdir):
        for value in event.summary.value:
            found.setdefault(value.tag, []).append((event.step, getattr(value, value.WhichOneof("value"))))
    return found
