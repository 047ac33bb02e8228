"""Where a run keeps what."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcallbacks.storage.checkpoints import CheckpointFolder
from rlcallbacks.storage.files import replacing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def best_weights(self) -> Path:
        return self.path / "best.h5"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def settings(self) -> Path:
        return self.path / "settings.json"

    def has_checkpoint(self) -> bool:
        return bool(CheckpointFolder(self.checkpoints).files())

    def read_settings(self) -> dict[str, Any]:
        try:
            saved: dict[str, Any] = json.loads(self.settings.read_text(encoding="utf-8-sig"))
            version = saved["format"]
        except FileNotFoundError:
            raise ValueError(f"{self.path} is not a run folder: it has no {self.settings.name}") from None
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{self.settings} is damaged: {error!r}") from None
        if version > FORMAT_VERSION:
            raise ValueError(f"{self.settings} has format {version}, which needs a newer release of rlcallbacks")
        return saved

    def write_settings(self, settings: dict[str, Any]) -> None:
        with replacing(self.settings) as temporary:
            temporary.write_text(json.dumps({"format": FORMAT_VERSION, **settings}, indent=2) + "\n")
