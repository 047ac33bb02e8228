"""Starting a process that holds one host."""

import os
import subprocess
import sys


def run(host, *arguments, status=0, cwd=None):
    screenless = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "WAYLAND_DISPLAY")}
    # Only the bridge may turn on legacy Keras.
    screenless.pop("TF_USE_LEGACY_KERAS", None)
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=screenless | {"RL_HOST": host},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == status, result.stdout[-20_000:] + result.stderr[-5000:]
    return result


def run_checks(host, folder, temporary):
    """Run the folder's `check_*.py` files with pytest. By hand: `RL_HOST=rl pytest tests/hosts/check_resume.py`."""
    files = sorted(folder.glob("check_*.py"))
    assert files
    plugins = ("-p", "hosts.host", "-p", "no:cacheprovider")
    run(host, "-m", "pytest", "-q", "--tb=short", *plugins, f"--basetemp={temporary}", *files)
