import subprocess
import sys
from pathlib import Path


def test_a_short_fault_benchmark():
    script = Path(__file__).parents[2] / "benchmarks" / "kill_and_resume.py"
    result = subprocess.run([sys.executable, script, "--kills=3"], capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "every start resumed" in result.stdout
