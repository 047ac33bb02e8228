"""`rlcallbacks watch`: opening a run's viewer, or recording its stream."""

import webbrowser
from contextlib import ExitStack, closing
from pathlib import Path

from .. import checks
from ..console import say
from ..resources import QuitWithResources
from ..storage.files import free_name
from ..storage.video import VideoFile, check_video_name
from .receiver import FrameReceiver


def watch(url: str, record: checks.PathLike | None = None) -> None:
    """Open the viewer in a browser. With `record`, write the frames to that file until the run ends or Ctrl-C."""
    if record is not None:
        _record(url, checks.user_path(record))
        return
    # A wrong address or token gets an explanation here, rather than a browser's error page.
    with FrameReceiver(url) as receiver:
        page = receiver.url
    say(f"Opened {page}" if webbrowser.open(page) else f"There is no browser here. Open {page} in one.")


def _record(url: str, path: Path) -> None:
    check_video_name("record", path)
    checks.writable_folder("record", path.parent)
    path = free_name(path)
    video, written, missed = None, 0, 0
    with QuitWithResources.deferring_signals(), FrameReceiver(url) as receiver, ExitStack() as files:
        say(f"Recording to {path} until the run ends. Ctrl-C stops earlier.")
        while not QuitWithResources.pending_signals:
            try:
                item = receiver.receive(timeout=0.1)
            except TimeoutError:
                continue
            if item is None:
                break
            if item.frame is None or receiver.run is None:
                raise ValueError(f"The run at {url} has no picture to record.")
            if video is None:
                mean_stride = 1 + (receiver.run["skip_frames"] or 0) / 2
                video = files.enter_context(closing(VideoFile(path, receiver.run["fps"] / mean_stride)))
            video.write(item.frame)
            written, missed = written + 1, missed + item.missed
    if not written:
        say("No frame arrived, so no file was written.")
    else:
        say(
            f"Wrote {written:,} frames to {path}"
            + (f"; {missed:,} more came too fast and were missed" if missed else "")
        )
