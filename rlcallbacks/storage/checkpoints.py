"""A folder of checkpoints: atomic saves, shared pieces, retention, fall-back and the lock. See docs/checkpoints.md."""

import json
import re
from pathlib import Path
from typing import Any

import filelock

from ..console import say
from ..state import State
from . import archive
from .files import PARTIAL_PREFIX, free_name, replacing, sync_folder
from .piece import Piece

FORMAT_VERSION = 1

_CHECKPOINT = re.compile(r"checkpoint-(\d+)-step-(\d+)\.zip")
_PIECE = re.compile(r"piece-[0-9a-f]{32}\.zip")
BODY = ("agent", "memory", "episodes", "callbacks", "generators")


class CheckpointError(ValueError):
    """A checkpoint cannot be used, for the reason given."""


class CheckpointFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._pieces = path / "memory"
        self._lock = filelock.FileLock(path / ".lock", thread_local=False)
        self._damaged: list[Path] = []

    def lock(self) -> None:
        """The system releases the lock when the process dies, so it never goes stale."""
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise CheckpointError(
                f"{self.path} is in use by another run. Stop that one, or use another folder."
            ) from None

    def unlock(self) -> None:
        self._lock.release()

    def files(self) -> list[Path]:
        """The checkpoints, oldest first."""
        matches = [match for file in self.path.glob("*.zip") if (match := _CHECKPOINT.fullmatch(file.name))]
        return [self.path / match[0] for match in sorted(matches, key=lambda match: int(match[1]))]

    def read(self, parts: tuple[str, ...] = BODY, file: Path | None = None) -> State:
        """The header and `parts` of the newest checkpoint that is whole, or of `file`."""
        candidates = [file] if file else self.files()
        if not candidates:
            raise FileNotFoundError(f"There is no checkpoint in {self.path}")
        self._damaged = []
        for candidate in reversed(candidates):
            try:
                state = archive.read(candidate, self._load_piece, tuple(set(BODY) - set(parts)))
            except archive.DamagedError as error:
                say(f"Checkpoint {error}; falling back to the one before it")
                self._damaged.append(candidate)
                continue
            if state["format"] > FORMAT_VERSION:
                raise CheckpointError(
                    f"{candidate} has format {state['format']}, but this release reads up to {FORMAT_VERSION}. "
                    "Upgrade rlcallbacks."
                )
            return state
        raise CheckpointError(f"Every checkpoint in {self.path} is damaged. To start afresh, use another folder.")

    def write(self, state: State, keep: int) -> None:
        try:
            self._write(state, keep)
        except OSError as error:
            raise OSError(
                error.errno,
                f"Could not save step {state['step']:,} to {self.path}: {error.strerror or error}. "
                "The last complete checkpoint is untouched.",
            ) from error

    def _write(self, state: State, keep: int) -> None:
        earlier = self.files()
        number = int(earlier[-1].name.split("-")[1]) + 1 if earlier else 1
        # Filled while the parts before it are encoded.
        pieces: list[str] = []

        def store_piece(piece: Piece) -> str:
            name = f"piece-{piece.key}.zip"
            if not (self._pieces / name).exists():
                self._pieces.mkdir(exist_ok=True)
                with replacing(self._pieces / name) as temporary:
                    archive.write(temporary, piece)
            pieces.append(name)
            return name

        with replacing(self.path / f"checkpoint-{number:06}-step-{state['step']}.zip") as temporary:
            archive.write(temporary, {"format": FORMAT_VERSION, **state, "pieces": pieces}, store_piece)
            if pieces:
                sync_folder(self._pieces)
        sync_folder(self.path)
        self._tidy(keep)

    def _load_piece(self, name: str) -> Piece | None:
        try:
            if not _PIECE.fullmatch(name):
                raise archive.DamagedError(f"{name!r} is not the name of a piece")
            return Piece(name.removeprefix("piece-").removesuffix(".zip"), archive.read(self._pieces / name))
        except archive.DamagedError as error:
            say(f"Replay memory: {error}; going on without the transitions in that piece")
            return None

    def _tidy(self, keep: int) -> None:
        """Keep the newest `keep` whole checkpoints and their pieces. Only names that `write` gives are touched."""
        headers: dict[Path, Any] = {}
        for file in reversed(self.files()):
            try:
                if file in self._damaged:
                    raise archive.DamagedError
                if len(headers) < keep:
                    headers[file] = archive.read(file, skip=BODY)
                else:
                    file.unlink()
            except archive.DamagedError:
                # Set aside, so that it never counts as one of those kept.
                file.rename(free_name(file.with_suffix(".damaged")))
        self._damaged = []
        needed = {name for header in headers.values() for name in header["pieces"]}
        for folder, pattern in ((self.path, _CHECKPOINT), (self._pieces, _PIECE)):
            for file in folder.glob("*.zip"):
                ours = pattern.fullmatch(file.name.removeprefix(PARTIAL_PREFIX))
                if ours and file not in headers and file.name not in needed:
                    file.unlink()
        listed = [
            {"file": file.name, "step": header["step"], "episode": header["episode"]}
            for file, header in reversed(headers.items())
        ]
        with replacing(self.path / "counters.json") as temporary:
            temporary.write_text(json.dumps({"format": FORMAT_VERSION, "checkpoints": listed}, indent=2) + "\n")
