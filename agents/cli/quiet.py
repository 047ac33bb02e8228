"""Starting TensorFlow without its start-up messages."""

import atexit
import gc
import os
import sys
import tempfile


def start_tensorflow() -> None:
    """Its C++ side writes to the descriptor before it reads any setting. If starting fails, all of that is shown."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # The agents are written for this backend, whatever the user's keras.json prefers.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as messages:
        os.dup2(messages.fileno(), 2)
        # Its million objects stay for good, and each full collection would stop the run to look through them.
        gc.disable()
        try:
            import tensorflow as tf

            for gpu in tf.config.list_physical_devices("GPU"):
                # Several runs can then share one card.
                tf.config.experimental.set_memory_growth(gpu, True)
        except Exception:
            messages.seek(0)
            os.write(original, messages.read())
            raise
        finally:
            gc.freeze()
            gc.enable()
            # Otherwise the emulator's bindings report frozen objects as leaks.
            atexit.register(gc.unfreeze)
            os.dup2(original, 2)
            os.close(original)
