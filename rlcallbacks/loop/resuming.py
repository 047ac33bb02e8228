"""How a run begins: afresh, from its own folder, or as a branch from another run's checkpoint."""

import uuid
from pathlib import Path
from typing import NamedTuple

from ..envs.game_state import without_game
from ..runs.checkpoints import BODY, CheckpointFolder
from ..runs.errors import ChangedSettingsError, CheckpointError, listed
from ..runs.settings.showing import for_show, is_for_show
from ..runs.settings.starts import FIRST_RESET
from ..state import State
from ..support.console import say
from . import snapshot
from .run import Run

_UNKNOWN = "unknown"


class Beginning(NamedTuple):
    # All of a checkpoint but the agent, as a start for the next one.
    record: State
    # The checkpoint that the run goes on from.
    parent: Path | None
    changed: bool


def blank(run_id: str) -> State:
    """`origin` is the run that this one branched off from, and `options` are those of the command that made it."""
    counters = {"run_id": run_id, "origin": None, "game": None, "options": None, "step": 0, "episode": 0}
    return counters | {"settings": {}, "start_settings": {}, "changes": [], "episodes": None, "callbacks": {}}


def read(source: Path, own: CheckpointFolder, memory: bool = True) -> State:
    """`source` is a checkpoint, a folder of them, or a run folder."""
    parts = tuple(part for part in BODY if memory or part != "memory")
    if source.is_file():
        return snapshot.upgraded(CheckpointFolder(source.parent).read(parts, file=source))
    folder = own if source.resolve() == own.path.resolve() else CheckpointFolder(source)
    if not folder.files() and (source / "checkpoints").is_dir():
        return read(source / "checkpoints", own, memory)
    return snapshot.upgraded(folder.read(parts))


def carried_on(saved: State, folder: CheckpointFolder) -> State:
    """The record of a run in `folder` that goes on from `saved`. A branch gets an identity of its own."""
    record = blank(uuid.uuid4().hex[:12])
    kept = {key: saved[key] for key in record if saved.get(key) is not None}
    if saved["file"].parent.resolve() == folder.path.resolve():
        # Format 1 did not note where a run came from.
        return record | kept | ({"origin": _UNKNOWN} if saved["format"] == 1 else {})
    return record | kept | {"run_id": record["run_id"], "origin": _identity(saved), "options": None}


def with_games_cut(episodes: State | None) -> State | None:
    return episodes and episodes | {"games": list(map(without_game, episodes["games"]))}


def begin(run: Run, folder: CheckpointFolder, source: Path | None, accept_changes: bool) -> Beginning:
    """Restore `run` from `folder`, or from `source` if the folder is empty. A refused run leaves both untouched."""
    folder.check_contents()
    game, settings = run.envs.game_name(), run.settings
    given = {"game": game, "settings": settings.start, "start_settings": settings.start}
    if run.options:
        given["options"] = run.options
    run.resumed = bool(folder.files())
    if not (run.resumed or source):
        run.id = folder.begin_attempt(run.id)
        return Beginning(blank(run.id) | given, None, changed=False)

    saved = read(folder.path if run.resumed or source is None else source, folder)
    where = saved["file"].parent
    if run.resumed and source:
        _check_descent(saved, source, folder)
    snapshot.check_identity(saved, run.saving, game, where)
    edits = settings.edits(saved)
    changes = edits.changes
    labelled = {settings.label(name): values for name, values in changes.items()}
    if changes and not accept_changes:
        raise ChangedSettingsError(where, labelled)

    record = carried_on(saved, folder) | given
    if changes and saved["step"]:
        # A report must not take the run for one that had the new settings all along.
        was = {name: for_show(old) if is_for_show(name, old) else "(hidden)" for name, (old, _) in labelled.items()}
        record["changes"] = [*record["changes"], {"step": saved["step"], "was": was}]
    # A branch is a run of its own.
    record["start_settings"] = edits.next_start() | ({} if run.resumed else {"seed": settings.start["seed"]})
    _keep_first_seed(run, record)
    run.id = record["run_id"] = str(record["run_id"]) if run.resumed else folder.begin_attempt(run.id)
    if any(name.endswith(FIRST_RESET) for name in changes):
        # Only a reset assigns the new value.
        saved["episodes"] = with_games_cut(saved["episodes"])
    with settings.held(edits):
        snapshot.restore_agent(saved, run.saving, changes)
        del saved["agent"], saved["memory"]
        _restore_run(run, saved)
    if run.nb_steps is not None and run.step >= run.nb_steps:
        say(f"{where}: already complete at step {run.step}. Ask for more steps to extend it.")
    else:
        say(f"{where}: resuming at step {run.step}" + (f" ({listed(labelled)})" if changes else ""))
    if edits.doubts:
        say(f"Training's own values hold, since play before training may be why {listed(edits.doubts)}.")
    return Beginning(record, saved["file"], changed=run.resumed and bool(changes))


def _keep_first_seed(run: Run, record: State) -> None:
    """A resumed run draws from its saved generators, so it is listed under the seed that it began with."""
    first, given = record["start_settings"]["seed"], run.settings.seed
    if first == given or not isinstance(first, int | None):
        return
    if given is not None:
        began = "without a seed" if first is None else f"with the seed {first}"
        say(f"The seed {given} has no effect, since this run began {began}. A new run needs a new folder.")
    run.settings.seed = first
    if run.options:
        run.options = record["options"] = run.options | {"seed": first}


def _identity(saved: State) -> str:
    # An agent that format 1 saved by hand has no id.
    return str(saved["run_id"] or saved["file"].name)


def _check_descent(saved: State, source: Path, folder: CheckpointFolder) -> None:
    """A script that loads a checkpoint and then trains may be run again, and then goes on with its own progress."""
    if source.parent.resolve() == folder.path.resolve():
        if source.name != saved["file"].name:
            raise CheckpointError(
                f"{folder.path} has gone on from {source.name} to step {saved['step']:,}, which going back would "
                "destroy. To branch off there, give the saver another folder."
            )
        return
    origin = _identity(CheckpointFolder(source.parent).read((), file=source))
    # A copy of the loaded run is that run too.
    if origin != saved["run_id"] and saved.get("origin", _UNKNOWN) not in (origin, _UNKNOWN):
        raise CheckpointError(
            f"{folder.path} holds a run that does not come from {source}. Give the saver another folder, or leave "
            "out load() to go on with that run."
        )


def _restore_run(run: Run, saved: State) -> None:
    run.step, run.episodes_begun, run.episodes_finished = saved["step"], saved["episode"], saved["episode"]
    if saved["episodes"] is None:
        for lane in run.lanes:
            run.saving.cut_episode(lane)
    else:
        run.set_state(saved["episodes"])
    # Twice: callbacks may need their state to begin, and many reset it when training or an episode begins.
    snapshot.restore_surroundings(saved, run)
    run.after_begin = lambda: snapshot.restore_surroundings(saved, run)
