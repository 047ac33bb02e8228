import pytest

from rlagents.spread import usable_cores


@pytest.mark.parametrize(
    ("before", "preset", "threads"),
    [
        ("", "fast", max(usable_cores() - 1, 1)),
        ("", "ppo", 0),
        ("tf.config.threading.set_intra_op_parallelism_threads(77)", "fast", 77),
        ("os.environ['TF_NUM_INTRAOP_THREADS'] = '77'", "fast", 0),
        ("tf.ones(1)", "fast", 0),
    ],
)
def test_only_dqn_spares_a_core_and_only_if_the_choice_is_open(python, monkeypatch, before, preset, threads):
    monkeypatch.delenv("TF_NUM_INTRAOP_THREADS", raising=False)
    program = f"""
        import os, tensorflow as tf
        from rlagents.presets import build
        {before}
        build("Pong", {preset!r}, num_envs=1, seed=0)
        print(tf.config.threading.get_intra_op_parallelism_threads())
    """
    assert int(python(program).stdout) == threads
