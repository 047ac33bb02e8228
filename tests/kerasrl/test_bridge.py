from pathlib import Path

from hosts import child


def test_the_checks_of_the_bridge_pass(tmp_path):
    child.run_checks("rl", Path(__file__).parent, tmp_path / "checks")


def test_an_import_after_tensorflow_says_what_to_do():
    error = child.run("rl", "-c", "import tensorflow, rlcallbacks.kerasrl", status=1).stderr.splitlines()[-1]
    assert error.startswith("ImportError: rlcallbacks.kerasrl must be imported before")
    assert "restart the kernel" in error and "rlcallbacks run" in error
