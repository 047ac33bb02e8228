"""Saving a run as it goes, and carrying on from where it was."""

import signal
import sys
import uuid
from concurrent.futures import Future
from pathlib import Path
from time import monotonic
from typing import Any

from ..loop import resuming, snapshot
from ..loop.hooks import next_multiple
from ..loop.protocols import Drivable
from ..loop.savers import saving_of
from ..runs.checkpoints import DEFAULT_KEEP, CheckpointFolder
from ..runs.errors import CheckpointError
from ..runs.gate import Claim, Gate
from ..runs.saving import Saving
from ..runs.settings.listing import Settings
from ..state import State
from ..support import checks
from ..support.console import say
from ..support.resources import QuitWithResources
from ..support.worker import Worker
from .base import Callback


class CheckpointSaver(Callback):
    """Saves every `interval` steps, and however the run ends. If `path` holds a checkpoint, `fit` continues from it.

    >>> agent.fit(env, nb_steps=1_000_000, callbacks=[CheckpointSaver(agent, "runs/pong/checkpoints", 50_000)])

    It also saves when `seconds` have passed, but those saves do not count among the `keep` that stay.
    `resume=False` refuses a folder that holds a checkpoint. `accept_changes=True` resumes with changed settings.
    """

    def __init__(
        self,
        agent: Any,
        path: checks.PathLike,
        interval: int,
        keep: int = DEFAULT_KEEP,
        resume: bool = True,
        accept_changes: bool = False,
        seconds: float = 60.0,
    ) -> None:
        self.agent = agent
        self._saving = saving_of(agent)
        self.path = checks.user_path(path)
        self.interval = checks.whole_number("interval", interval)
        self.keep = checks.whole_number("keep", keep)
        self.resume = resume
        self.accept_changes = accept_changes
        self.seconds = checks.positive("seconds", seconds)
        self._folder = CheckpointFolder(self.path)
        # All but the agent of the latest checkpoint that was read or taken. The next one starts from it.
        self._last = resuming.blank(uuid.uuid4().hex[:12])
        # The checkpoint in `path` that the agent comes from.
        self._parent: Path | None = None
        # A checkpoint from which `load` was asked to go on.
        self._source: Path | None = None
        # The agent as `load` left it, by checkpoint, where the script's edited settings make the two differ.
        self._as_loaded: dict[Path, State] = {}
        self._writer: Worker | None = None
        self._saved_step = self._next_step = 0
        self._next_time, self._was_interim = 0.0, False

    def claims(self) -> list[Claim]:
        return [Claim("path", self.path)]

    def saving(self) -> Saving:
        """What saves the agent. An agent that has a driver gets a new one for each use."""
        return self.agent.make_driver() if isinstance(self.agent, Drivable) else self._saving

    def save(self) -> None:
        """Save now. During `fit` that means at the end of the current step."""
        if self._writer is not None and not self._writer.closed:
            self._saved_step, self._next_step = -1, 0
            return
        in_flight = sys.exception()
        try:
            with Gate(self.claims()):
                self._save_between_runs()
        except (CheckpointError, FloatingPointError) as refusal:
            if in_flight is None:
                raise
            # This is a `finally` after a failed `fit`, whose own error matters more.
            say(f"Not saved: {refusal}")

    def load(self, path: checks.PathLike | None = None, memory: bool = True) -> tuple[int, int]:
        """Restore the agent from a folder or one checkpoint in it, and return (step, episode).

        The next `fit` with this saver goes on from there, or from its own folder if it has done so before.
        To play, pass `memory=False`: it is then not read.
        """
        source = self.path if path is None else checks.user_path(path)
        saved = resuming.read(source, self._folder, memory)
        saving = self.saving()
        snapshot.check_identity(saved, saving, None, source)
        settings = Settings(saving)
        edits = settings.edits(saved)
        with settings.held(edits):
            snapshot.restore_agent(saved, saving)
        self._last, self._source = resuming.carried_on(saved, self._folder), None if path is None else saved["file"]
        # Otherwise a later `save` would pass the edits off as the work of training.
        self._last["start_settings"] = self._last["start_settings"] | edits.next_start()
        self._parent, self._as_loaded = saved["file"], {saved["file"]: saving.get_state()} if edits.changes else {}
        return saved["step"], saved["episode"]

    def on_prepare(self) -> None:
        if not self.run.training:
            return
        run = self.run
        if run.saving.subject is not self.agent:
            raise ValueError(f"agent must be the one that is being fitted, got {self.agent!r}")
        run.folder = run.folder or (self.path.parent if self.path.name == "checkpoints" else self.path)
        if self._folder.files() and not self.resume:
            raise CheckpointError(
                f"{self.path} already holds a checkpoint, and resume=False. Use another folder, or resume=True."
            )
        self._last, self._parent, changed = resuming.begin(run, self._folder, self._source, self.accept_changes)
        self._source = None
        if changed:
            # At once, so that the change stands however soon the run stops.
            self._write(self._take(interim=True, callbacks={}), [])
        self._writer = run.worker("checkpoint writer", capacity=1)
        self._saved_step, self._next_step = run.step, next_multiple(run.step, self.interval)
        self._next_time, self._was_interim = monotonic() + self.seconds, False

    def on_settled(self) -> None:
        run = self.run
        if not run.training:
            return
        if run.step >= self._next_step or run.stopping:
            self._save_in_background(interim=run.error is not None and run.step < self._next_step)
        elif monotonic() >= self._next_time:
            self._save_in_background(interim=True)

    def on_train_end(self, logs: Any = None) -> None:
        run = self.run
        if not self.run.training:
            return
        if run.at_boundary and not isinstance(run.error, KeyboardInterrupt):
            self._save_in_background(interim=run.error is not None)
        # A failure inside the agent may have left it half changed, and a second Ctrl-C does not wait for a save.
        elif not (run.error and run.in_agent) and signal.SIGINT not in QuitWithResources.pending_signals:
            self._save_in_background(interim=True)

    def _take(self, interim: bool, callbacks: State | None = None) -> State:
        run, last = self.run, self._last
        agent = snapshot.of_agent(run.saving, run.step)
        if run.at_boundary:
            episodes, settings = run.get_state(), run.settings.values()
        else:
            if isinstance(run.error, FloatingPointError) and snapshot.holds_nan(agent["agent"]["helpers"]):
                raise FloatingPointError("The processor has taken in the bad number, so this step was not saved.")
            episodes = run.get_state(snapshot.of_broken_games(run, last["episodes"]))
            settings = last["settings"] | run.settings.values(with_envs=False)
        self._last = last | {
            "episode": run.episodes_finished,
            "settings": settings,
            "episodes": episodes,
            # A callback that is left out for a while finds its state again.
            "callbacks": last["callbacks"] | (snapshot.of_callbacks(run) if callbacks is None else callbacks),
            "step": run.step,
        }
        return self._last | agent | {"interim": interim}

    def _save_in_background(self, interim: bool) -> None:
        run = self.run
        # A step that the clock has saved is saved again if it turns out to be one to keep.
        done = run.step == self._saved_step and (interim or not self._was_interim)
        if self._writer is None or self._writer.closed or done:
            return
        self._saved_step, self._was_interim = run.step, interim
        self._next_step, self._next_time = next_multiple(run.step, self.interval), float("inf")
        state = self._take(interim)
        logs = [worker.mark() for worker in run.workers if worker is not self._writer and not worker.closed]
        self._writer.submit(self._write, state, logs)

    def _write(self, state: State, logs: list[Future[Any]]) -> None:
        # Logs reach the disk first, so that a resumed run leaves no gap in them.
        for written in logs:
            written.exception()
        self.run.gate.check()
        self._parent = self._folder.write(state, self.keep)
        # Counted from now, so that a slow disk is not given more than it can write.
        self._next_time = monotonic() + self.seconds

    def _save_between_runs(self) -> None:
        self._folder.check_contents()
        saving = self.saving()
        state = snapshot.of_agent(saving, int(saving.agent.step))
        if self._folder.files():
            newest = self._folder.read(("agent",))
            untrained = self._as_loaded.get(newest["file"]) or newest["agent"]
            if state["step"] <= newest["step"] and snapshot.same_weights(state["agent"], untrained):
                return
            if newest["file"] != self._parent:
                raise CheckpointError(
                    f"{self.path} holds a run at step {newest['step']:,} that this agent does not come from, and is "
                    "untouched. Call load() before training, or save to another folder."
                )
        last, settings = self._last, Settings(saving).start
        # The games belong to the step at which they were saved.
        episodes = last["episodes"] if state["step"] == last["step"] else resuming.with_games_cut(last["episodes"])
        self._last = last | {
            "step": state["step"],
            "episodes": episodes,
            "settings": last["settings"] | settings,
            "start_settings": settings | last["start_settings"],
        }
        self._parent = self._folder.write(self._last | state | {"interim": False}, self.keep)
