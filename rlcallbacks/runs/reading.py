"""Reading a run folder back, whichever host wrote it. Nothing here writes, or needs TensorFlow."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..formats import archive
from ..state import State
from ..support import checks
from . import logs
from .checkpoints import BODY, FORMAT_VERSION, CheckpointFolder
from .errors import CheckpointError
from .folder import RunFolder, read_settings_file
from .gate import STRANGER, UNMARKED, marked_owner
from .liveness import is_live
from .logs import Line
from .settings.showing import for_show, is_for_show
from .settings.starts import is_evidence

if TYPE_CHECKING:
    from .games import Games

_LOGS = (logs.EPISODES, logs.EVALUATIONS, logs.METRICS)
_PARTS_OF_A_RUN = ("checkpoints", "tensorboard", "videos", "games", "snapshots", "memory")
_NOT_NEEDED = tuple(part for part in BODY if part != "callbacks")


def open_run(folder: checks.PathLike) -> StoredRun:
    """A run folder, live or not. Each part is read when it is first asked for; open the run again for newer lines.

    >>> pandas.DataFrame(open_run("runs/Pong").metrics)
    """
    path = _existing(folder)
    if not _is_run(path):
        inside = next(_runs_under(path, set(), lambda folder: True), None)
        hint = f" It holds runs, such as {inside}." if inside else ""
        raise CheckpointError(f"{path} is not a run folder: it has no settings.json, checkpoints or logs.{hint}")
    return StoredRun(path)


def find_runs(*folders: checks.PathLike, admits: Callable[[Path], bool] = lambda folder: True) -> list[StoredRun]:
    """Every run in or under `folders`, each once, in the order of their paths.

    `admits` is asked before each folder is looked into.
    """
    seen: set[Path] = set()
    return [StoredRun(path) for folder in folders for path in _runs_under(_existing(folder), seen, admits)]


class StoredRun:
    """What a run folder holds. docs/run-folder.md describes each part."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._checkpoints = CheckpointFolder(path if CheckpointFolder(path).files() else RunFolder(path).checkpoints)
        self._problems: list[str] = []

    def __repr__(self) -> str:
        return f"<run {self.path}: {self.settings['game']}, {self.state} at step {self.step:,}>"

    @property
    def id(self) -> str | None:
        return self._saved.get("run_id") or self._described.get("run_id")

    @cached_property
    def settings(self) -> State:
        """`settings.json`, or else what the checkpoint knows. It always has "game", "steps", "seed" and "host"."""
        saved, unknown = self._saved, dict.fromkeys(("game", "steps", "seed"))
        known = unknown | {"game": saved.get("game"), "host": saved.get("host")}
        if self._described and self._described.get("run_id") in (None, self.id):
            return known | self._described
        start = {name: it for name, it in saved.get("start_settings", {}).items() if not is_evidence(name)}
        listed = {name: for_show(it) for name, it in start.items() if is_for_show(name, it)}
        return known | {"all_settings": listed} | (saved.get("options") or {})

    @cached_property
    def episodes(self) -> list[Line]:
        """One row for each training game."""
        return self._lines(logs.EPISODES)

    @cached_property
    def metrics(self) -> list[Line]:
        """One row for each step at which something was measured."""
        rows: dict[int, Line] = {}
        lines = self._lines(logs.METRICS)
        # A run that began in format 1 has its first numbers only in TensorBoard's files, and its origin is unknown.
        if not lines or self._saved.get("origin") == "unknown":
            lines = [*self._scalars_of_tensorboard(), *lines]
        for line in lines:
            rows.setdefault(line["step"], {}).update(line)
        return [rows[step] for step in sorted(rows)]

    @cached_property
    def evaluations(self) -> list[Line]:
        """One row for each step and protocol. Those that only the checkpoint has are known by their mean alone."""
        lines = self._lines(logs.EVALUATIONS)
        logged = {line["step"] for line in lines}
        state = self._saved.get("callbacks", {}).get("Evaluator", {})
        unknown = {"scores": None, "protocol": logs.OWN_PROTOCOL, "fire": None, "seconds": None}
        means = (*state.get("history", ()), *state.get("closing", ()))
        lines += [{"step": step, "score": mean, **unknown} for step, mean in means if step not in logged]
        # A kill between an evaluation and its checkpoint has the same games played again.
        once = {(line["step"], str(line.get("protocol"))): line for line in lines}
        return sorted(once.values(), key=lambda line: line["step"])

    @cached_property
    def games(self) -> Games:
        """The recorded training games, which can be replayed."""
        from .games import read_games

        return read_games(self.path)

    @property
    def diagnoses(self) -> dict[str, str]:
        """Why the run was not learning at its newest checkpoint: a sentence for each of the Diagnoser's findings."""
        return dict(self._saved.get("callbacks", {}).get("Diagnoser", {}).get("found", {}))

    @property
    def agent_class(self) -> str | None:
        return self._saved.get("agent_class")

    @property
    def changes(self) -> list[Line]:
        """For each time that it went on with other settings: the `step`, and in `was` their values until then."""
        return list(self._saved.get("changes", ()))

    @property
    def saved_step(self) -> int | None:
        """The step of the newest checkpoint, from which the run would go on."""
        return self._saved.get("step")

    @cached_property
    def step(self) -> int:
        """How far the run has come. What a killed run logged after its last checkpoint does not count."""
        if self.saved_step is not None and not self._live:
            return self.saved_step
        logged = (line["step"] for lines in (self.metrics, self.episodes, self.evaluations) for line in lines)
        return max([self.saved_step or 0, *logged])

    @cached_property
    def state(self) -> Literal["live", "finished", "stopped", "damaged"]:
        """A finished run has taken all its steps, or was ended by its own rule, such as a score to reach."""
        if self._live:
            return "live"
        if self.problems:
            return "damaged"
        total, states = self.settings["steps"], self._saved.get("callbacks", {}).values()
        # An ending no longer counts once the run has been asked for more steps.
        ended = any(
            isinstance(state, dict) and state.get("finished") is True and total in (None, state.get("nb_steps", -1))
            for state in states
        )
        return "finished" if ended or (total is not None and self.step >= total) else "stopped"

    @property
    def problems(self) -> list[str]:
        """Why the run counts as damaged. All that can still be read is there."""
        _ = self._saved, self._described
        return list(self._problems)

    @cached_property
    def _live(self) -> bool:
        return is_live(self.path, self._checkpoints.path)

    @cached_property
    def _described(self) -> State:
        try:
            return read_settings_file(RunFolder(self.path).settings)
        except FileNotFoundError:
            return {}
        except (archive.DamagedError, CheckpointError, OSError) as error:
            self._problems.append(str(error))
            return {}

    @cached_property
    def _saved(self) -> State:
        """The header and the callbacks' states of the newest checkpoint that can be read."""
        for file in reversed(self._checkpoints.files()):
            try:
                # The games under way are hundreds of arrays, which would take most of a report's time.
                saved = archive.read(file, skip=_NOT_NEEDED, arrays=False)
            except (archive.DamagedError, OSError) as error:
                # A live run may just have pruned it.
                if file.exists():
                    self._problems.append(str(error))
                continue
            if isinstance(saved, dict) and saved.get("format") in range(1, FORMAT_VERSION + 1):
                return saved
            self._problems.append(f"{file.name} is not a checkpoint that this release can read")
        return {}

    def _scalars_of_tensorboard(self) -> Iterator[Line]:
        from ..formats.events import records

        for path in sorted(RunFolder(self.path).tensorboard.rglob(f"events.*.fit-{self.id}")):
            with path.open("rb") as file:
                for event, _ in records(file):
                    values = [value for value in event.summary.value if value.HasField("simple_value")]
                    if values:
                        yield {"step": event.step, "seconds": None} | {
                            it.tag: logs.strict(it.simple_value) for it in values
                        }

    def _lines(self, name: str) -> list[Line]:
        path = self.path / name
        try:
            # An earlier run's log stays in the folder if this run has no callback that writes one.
            is_foreign = self.id is not None and marked_owner(path) not in (self.id, UNMARKED)
            return [] if is_foreign else logs.read(path)
        except FileNotFoundError:
            return []


def _existing(folder: checks.PathLike) -> Path:
    if not (path := checks.user_path(folder)).is_dir():
        raise FileNotFoundError(f"{path} is a file, not a folder" if path.exists() else f"There is no folder {path}")
    return path


def _is_run(path: Path) -> bool:
    if RunFolder(path).has_checkpoint() or CheckpointFolder(path).files():
        return True
    if any((path / name).is_file() and logs.owner(path / name) != STRANGER for name in _LOGS):
        return True
    try:
        return bool(read_settings_file(RunFolder(path).settings))
    except CheckpointError:
        # It is a newer release's, which `problems` will say.
        return True
    except archive.DamagedError, OSError:
        return False


def _runs_under(path: Path, seen: set[Path], admits: Callable[[Path], bool]) -> Iterator[Path]:
    # Links are followed, and may lead to the same run twice, or in a circle.
    if not admits(path) or (real := path.resolve()) in seen or not os.access(path, os.R_OK | os.X_OK):
        return
    seen.add(real)
    if is_run := _is_run(path):
        yield path
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if entry.is_dir() and not entry.name.startswith(".") and not (is_run and entry.name in _PARTS_OF_A_RUN):
            yield from _runs_under(Path(entry.path), seen, admits)
