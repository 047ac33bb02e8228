"""Resizing grey pictures to the very pixels that OpenCV's INTER_AREA gives, which Atari agents are trained on.

An average that lies halfway between two levels is decided by rounding errors. So the sums here have OpenCV's precision
and order, which a matrix product would not keep.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

type Resizer = Callable[[np.ndarray], np.ndarray]

# Enlarging works in whole numbers, in which this stands for a weight of 1.
_ONE = 2048


def area_resizer(source_shape: tuple[int, ...], target_shape: tuple[int, ...]) -> Resizer:
    """A function from uint8 arrays of one (height, width) to new ones of another. Threads may share it."""
    return _resizer(tuple(source_shape), tuple(target_shape))


# With tables of its own for each of many games, none would stay in the processor's cache.
@functools.lru_cache(maxsize=16)
def _resizer(source_shape: tuple[int, ...], target_shape: tuple[int, ...]) -> Resizer:
    if not (len(source_shape) == len(target_shape) == 2 and min(*source_shape, *target_shape) > 0):
        raise ValueError(f"shapes must be a positive (height, width), got {source_shape} and {target_shape}")
    rows, columns = sides = list(zip(source_shape, target_shape, strict=True))
    if any(target > source for source, target in sides):
        method = _enlarger(rows, columns)
    elif all(source % target == 0 for source, target in sides):
        method = _block_averager(rows, columns)
    else:
        method = _shrinker(rows, columns)

    def resize(picture: np.ndarray) -> np.ndarray:
        if picture.shape != source_shape or picture.dtype != np.uint8:
            raise ValueError(f"picture must be uint8 of shape {source_shape}, got {picture.dtype} of {picture.shape}")
        return method(picture)

    return resize


def _shrinker(rows: tuple[int, int], columns: tuple[int, int]) -> Resizer:
    across, down = _row_averager(*columns, width=rows[0]), _row_averager(*rows, width=columns[1])

    def shrink(picture: np.ndarray) -> np.ndarray:
        # Whole rows are much faster to gather than columns, hence the transposes.
        return np.rint(down(across(picture.T).T)).astype(np.uint8)

    return shrink


def _row_averager(source: int, target: int, width: int) -> Resizer:
    """Makes `target` float32 rows, each the average of the rows that it covers."""
    scale = source / target
    starts = np.arange(target) * scale
    indices = starts.astype(np.intp) + np.arange(math.ceil(scale) + 1)[:, None]
    covered = np.minimum(indices + 1, np.minimum(starts + scale, source)) - np.maximum(indices, starts)
    shares = np.where(covered > 1e-3, covered / np.minimum(scale, source - starts), 0).astype(np.float32)
    used = shares.any(axis=1)
    indices = np.minimum(indices[used], source - 1)
    # Multiplying by a full array is faster than broadcasting.
    weights = np.repeat(shares[used, :, None], width, axis=2)

    def average(picture: np.ndarray) -> np.ndarray:
        terms = picture.take(indices, axis=0).astype(np.float32, copy=False)
        terms *= weights
        total = terms[0]
        for term in terms[1:]:
            total += term
        return total

    return average


def _block_averager(rows: tuple[int, int], columns: tuple[int, int]) -> Resizer:
    tall, wide = rows[0] // rows[1], columns[0] // columns[1]

    def average(picture: np.ndarray) -> np.ndarray:
        sums = picture.reshape(rows[1], tall, columns[1], wide).sum(axis=(1, 3), dtype=np.int32)
        if tall == wide == 2:
            # Only here does OpenCV round halves up, and not to the even level.
            return ((sums + 2) >> 2).astype(np.uint8)
        return np.rint(sums.astype(np.float32) * np.float32(1 / (tall * wide))).astype(np.uint8)

    return average


def _enlarger(rows: tuple[int, int], columns: tuple[int, int]) -> Resizer:
    """Once either side grows, OpenCV mixes just two neighbours along both."""
    (row_pairs, row_weights), (column_pairs, column_weights) = _neighbours(*rows), _neighbours(*columns)

    def enlarge(picture: np.ndarray) -> np.ndarray:
        widened = (picture[:, column_pairs] * column_weights).sum(axis=1) >> 4
        quarters = (widened[row_pairs] * row_weights[..., None] >> 16).sum(axis=0)
        return ((quarters + 2) >> 2).astype(np.uint8)

    return enlarge


def _neighbours(source: int, target: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices and the weights of each new pixel's two sources, both of shape (2, target)."""
    zoom, places = target / source, np.arange(target)
    first = (places * (1 / zoom)).astype(np.intp)
    share = np.maximum(places + 1 - (first + 1) * zoom, 0).astype(np.float32) % 1
    weights = np.rint(np.stack([1 - share, share]) * _ONE).astype(np.int32)
    return np.minimum([first, first + 1], source - 1), weights
