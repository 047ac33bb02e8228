"""Reading what a run leaves behind, with the tools that users read it with."""

from pathlib import Path

import cv2
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader


def decoded_frames(path):
    """Every frame of a video as RGB, through OpenCV."""
    capture, frames = cv2.VideoCapture(str(path)), []
    while (result := capture.read())[0]:
        frames.append(result[1][..., ::-1])
    return frames


def logged_events(logdir):
    return [
        event for path in sorted(Path(logdir).glob("events.*")) for event in LegacyEventFileLoader(str(path)).Load()
    ]


def logged(logdir, tag):
    """(step, value) for every entry in the files, with none of the purging that TensorBoard itself would do."""
    return [
        (event.step, getattr(value, value.WhichOneof("value")))
        for event in logged_events(logdir)
        for value in event.summary.value
        if value.tag == tag
    ]
