from pathlib import Path

import pytest

from hosts import child


@pytest.mark.parametrize("host", ["rl", "rlagents"])
def test_the_same_suite_passes_in_each_host(host, tmp_path):
    child.run_checks(host, Path(__file__).parent, tmp_path / "checks")
