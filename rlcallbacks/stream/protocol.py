"""The messages of the stream and their limits. docs/protocol.md describes them for other clients."""

import json
import math
import struct
from typing import Any

import cv2
import numpy as np

VERSION = 1
LIVE_PATH = "/v1/live"  # for people: a few frames a second, always the newest
FRAMES_PATH = "/v1/frames"  # for programs: every frame

MAX_VIEWERS = 64
MAX_FPS = 15
MAX_MESSAGE_BYTES = 16 * 2**20
MAX_PIXELS = 2048 * 2048
MAX_REQUEST_BYTES = 256
MAX_REQUESTS_PER_SECOND = 100
# A live viewer that has not confirmed this many frames gets no more until it does.
MAX_UNSEEN_FRAMES = 15
MAX_BACKLOG_BYTES = 4 * 2**20

_HEADER_LENGTH = struct.Struct(">I")
_PNG_SIZE = struct.Struct(">16xII")
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


def to_json(message: dict[str, Any]) -> str:
    return json.dumps(_plain(message), separators=(",", ":"))


def _plain(value: Any) -> Any:
    """Browsers refuse NaN and infinity in JSON, so those become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int | str | None):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return str(value)


def pack(header: dict[str, Any], pictures: dict[str, np.ndarray]) -> bytes:
    """A frame message from its numbers and its grey or RGB pictures."""
    files = {name: _to_png(picture) for name, picture in pictures.items()}
    text = to_json(header | {"pictures": [(name, len(file)) for name, file in files.items()]}).encode()
    return b"".join((_HEADER_LENGTH.pack(len(text)), text, *files.values()))


def unpack(message: bytes) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The numbers and the PNG files of a frame message."""
    start = _HEADER_LENGTH.size + _HEADER_LENGTH.unpack_from(message)[0]
    header, files = json.loads(message[_HEADER_LENGTH.size : start]), {}
    for name, length in header.pop("pictures"):
        files[name], start = message[start : start + length], start + length
    return header, files


def _to_png(picture: np.ndarray) -> bytes:
    return cv2.imencode(".png", picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()


def from_png(file: bytes) -> np.ndarray:
    """An RGB array. The size is checked first, because a small file can claim a huge picture."""
    if not file.startswith(_PNG_START):
        raise ValueError("a picture must be a PNG file")
    width, height = _PNG_SIZE.unpack_from(file)
    if width * height > MAX_PIXELS:
        raise ValueError(f"a picture must have at most {MAX_PIXELS:,} pixels, got {width}x{height}")
    picture = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR_RGB)
    if picture is None:
        raise ValueError("a picture must be a whole PNG file")
    return picture
