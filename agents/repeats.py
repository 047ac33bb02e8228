"""Holding what occurs many times in a batch only once."""

from typing import Any, NamedTuple

import tensorflow as tf


class Maps(NamedTuple):
    """Feature maps, with each distinct vector and each distinct line of vectors held once."""

    table: Any  # [vectors, depth]
    lines: Any  # [lines, width], of places in `table`
    images: Any  # [B, height], of places in `lines`

    def sides(self) -> tuple[int, int]:
        return self.images.shape[1], self.lines.shape[1]

    def distinct_share(self) -> Any:
        return tf.shape(self.table)[0] / (tf.size(self.images) * self.lines.shape[1])

    def without_gradient(self) -> "Maps":
        return self._replace(table=tf.stop_gradient(self.table))

    def whole(self) -> Any:
        """[B, height, width, depth]"""
        return look_up(self.table, tf.gather(self.lines, self.images))


def hashes(rows: Any) -> Any:
    """With 64 bits, two different rows are mixed up less than once in a billion batches."""
    return tf.bitcast(tf.fingerprint(rows), tf.int64)


def distinct(keys: Any, multiple: Any = None) -> tuple[Any, Any]:
    """The index of one holder of each distinct key, and each key's place among those.

    Zeros are added to the indices until their number is a `multiple`.
    """
    found, places = tf.unique(keys)
    count = tf.size(found) if multiple is None else (tf.size(found) + multiple - 1) // multiple * multiple
    return tf.maximum(tf.math.unsorted_segment_max(tf.range(tf.size(keys)), places, count), 0), places


@tf.custom_gradient
def look_up(table: Any, places: Any) -> Any:
    """`tf.gather`, whose own gradient is sparse."""

    def gradient(upstream: Any) -> tuple[Any, None]:
        # A row may occur thousands of times, which is too many to add up in bfloat16.
        sums = tf.math.unsorted_segment_sum(tf.cast(upstream, tf.float32), places, tf.shape(table)[0])
        return tf.cast(sums, table.dtype), None

    return tf.gather(table, places), gradient
