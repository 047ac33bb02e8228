"""Arithmetic in bfloat16, where the processor has it."""

import functools
from pathlib import Path

import tensorflow as tf


@functools.cache
def has_bfloat16() -> bool:
    """Whether learning runs on a processor with bfloat16 instructions, which are about twice as fast."""
    cpuinfo = Path("/proc/cpuinfo")
    flags = set(cpuinfo.read_text().split()) if cpuinfo.exists() else set()
    return bool(flags & {"avx512_bf16", "amx_bf16"}) and not tf.config.list_physical_devices("GPU")
