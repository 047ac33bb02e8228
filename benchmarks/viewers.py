"""What live viewers cost training, in speed and memory, and how soon a frame reaches them.

One agent trains on Pong at a fixed epsilon. After its warm-up, rounds of three phases take turns in changing
order: nobody connected, one viewer, and the crowd. The viewers live in another process and speak as the page does,
except that half of the crowd never reads. A phase is timed once those have stalled. The cost is the median over
rounds of the speed lost against that round's phase with nobody. Since speed is noisy, the processor time of the
stream's thread and the time in the callback are shown too; the latter includes waits for an update that the next
step would have waited for anyway. Latency runs from a step's capture to its arrival.
Last, the crowd stays for a while, and the growth of resident memory is compared with an equal time alone.
"""

import argparse
import asyncio
import json
import multiprocessing
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import AsyncExitStack
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np
import psutil
from websockets.asyncio.client import ClientConnection, connect

from rlcallbacks import Callback, FrameStreamer
from rlcallbacks.stream import protocol

WARM_UP_STEPS = 1000
SECONDS_TO_STALL = protocol.MAX_UNSEEN_FRAMES / protocol.MAX_FPS + 0.2


async def read(viewer: ClientConnection, latencies: list[float]) -> None:
    seen = 0
    async for message in viewer:
        if isinstance(message, bytes):
            latencies.append(time.time() - protocol.unpack(message)[0]["time"])
            seen += 1
            if seen % 5 == 0:
                await viewer.send(json.dumps({"seen": seen}))


async def attend(pipe: Connection, address: str, count: int) -> list[float]:
    latencies: list[float] = []
    async with AsyncExitStack() as stack:
        viewers = [await stack.enter_async_context(connect(address, proxy=None)) for _ in range(count)]
        stalled, reading = viewers[: count // 2], viewers[count // 2 :]
        for viewer in stalled:
            viewer.transport.pause_reading()
        readers = [asyncio.create_task(read(viewer, latencies)) for viewer in reading]
        pipe.send("connected")
        await asyncio.to_thread(pipe.recv)
        if any(reader.done() for reader in readers):
            raise ConnectionError("A viewer was disconnected before the end of its phase.")
        for reader in readers:
            reader.cancel()
        for viewer in viewers:
            viewer.transport.abort()
    return latencies


def viewer_process(pipe: Connection, address: str) -> None:
    while (count := pipe.recv()) is not None:
        pipe.send(asyncio.run(attend(pipe, address, count)))


class TimedStreamer(FrameStreamer):
    seconds = 0.0

    def on_step_end(self, step: int, logs: Any = None) -> None:
        start = time.perf_counter()
        super().on_step_end(step, logs)
        self.seconds += time.perf_counter() - start


class Phase(NamedTuple):
    steps_per_second: float
    thread_share: float
    callback_share: float
    megabytes_grown: float
    latencies: list[float]


class Conductor(Callback):
    """Runs the phases as a generator, which advances once for each step boundary."""

    def __init__(self, streamer: TimedStreamer, pipe: Connection, options: argparse.Namespace) -> None:
        self._streamer, self._pipe, self._options = streamer, pipe, options
        self.rounds: dict[int, list[Phase]] = {0: [], 1: [], options.viewers: []}
        self.stays: list[Phase] = []
        self._script = self._conduct()

    def on_boundary(self) -> None:
        next(self._script, None)

    def _conduct(self) -> Iterator[None]:
        while self.run.step < 2 * WARM_UP_STEPS:
            yield
        for turn in range(self._options.rounds):
            for count in np.roll(list(self.rounds), turn).tolist():
                self.rounds[count].append((yield from self._phase(count, self._options.seconds)))
        for count in (0, self._options.viewers):
            self.stays.append((yield from self._phase(count, self._options.stay)))
        self.run.stop()

    def _phase(self, count: int, seconds: float) -> Generator[None, None, Phase]:
        yield from self._ask(count)
        yield from self._train(SECONDS_TO_STALL if count > 1 else 0.1)
        before = self._meters()
        yield from self._train(seconds)
        elapsed, steps, thread, callback, grown = self._meters() - before
        latencies = yield from self._ask("leave")
        return Phase(steps / elapsed, thread / elapsed, callback / elapsed, grown / 1e6, latencies)

    def _meters(self) -> np.ndarray:
        process = psutil.Process()
        stream = next(thread.native_id for thread in threading.enumerate() if thread.name == "frame streamer")
        busy = sum(thread.user_time + thread.system_time for thread in process.threads() if thread.id == stream)
        return np.array([time.perf_counter(), self.run.step, busy, self._streamer.seconds, process.memory_info().rss])

    def _ask(self, request: object) -> Generator[None, None, Any]:
        self._pipe.send(request)
        while not self._pipe.poll():
            yield
        return self._pipe.recv()

    def _train(self, seconds: float) -> Iterator[None]:
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            yield


def report(conductor: Conductor, options: argparse.Namespace) -> None:
    alone = np.array([phase.steps_per_second for phase in conductor.rounds.pop(0)])
    print(f"nobody: {np.median(alone):,.0f} steps/s ({options.preset}, epsilon {options.epsilon})")
    for count, phases in conductor.rounds.items():
        speeds, threads, callbacks, _, latencies = zip(*phases, strict=True)
        costs, milliseconds = 1 - np.array(speeds) / alone, 1000 * np.concatenate(latencies)
        print(
            f"{count} watching, {count // 2} stalled: cost {np.median(costs):+.1%} "
            f"(rounds {costs.min():+.1%} to {costs.max():+.1%}); "
            f"stream thread {np.mean(threads):.1%} of a core, callback {np.mean(callbacks):.1%} of the time\n"
            f"  latency of {len(milliseconds):,} frames: median {np.median(milliseconds):.1f} ms, "
            f"99th percentile {np.percentile(milliseconds, 99):.1f} ms, worst {milliseconds.max():.1f} ms"
        )
    without, crowded = (phase.megabytes_grown for phase in conductor.stays)
    print(f"memory over {options.stay:g} s: {crowded:+.1f} MB with the crowd, {without:+.1f} MB with nobody")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--viewers", type=int, default=50, choices=range(2, protocol.MAX_VIEWERS + 1), metavar="N")
    parser.add_argument("--preset", default="fast", choices=("fast", "nature", "rainbow"))
    parser.add_argument("--epsilon", type=float, default=0.05)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=2, help="length of a timed phase")
    parser.add_argument("--stay", type=float, default=15, help="seconds over which memory is watched")
    options = parser.parse_args()

    from rlagents.presets import build

    # The replay memory is small, so that it soon stops growing.
    settings = {"nb_steps_warmup": WARM_UP_STEPS, "limit": 10_000}
    recipe = build("Pong", options.preset, seed=0, eps_start=options.epsilon, eps_end=options.epsilon, **settings)
    streamer = TimedStreamer(port=0)
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    address = f"ws://127.0.0.1:{streamer.port}{protocol.LIVE_PATH}"
    viewers = context.Process(target=viewer_process, args=(theirs, address), daemon=True)
    viewers.start()
    theirs.close()
    conductor = Conductor(streamer, ours, options)
    recipe.agent.fit(recipe.env, 10**9, callbacks=[*recipe.callbacks, streamer, conductor], verbose=0)
    if len(conductor.stays) < 2:
        raise SystemExit("Stopped before the last phase.")
    ours.send(None)
    viewers.join()
    report(conductor, options)


if __name__ == "__main__":
    main()
