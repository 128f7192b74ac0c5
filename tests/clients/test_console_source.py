"""The types and the style of the console's source. install.sh installs both checkers."""

import subprocess

import pytest
from servers import REPOSITORY


@pytest.mark.parametrize("command", ["tsc --project .", "biome ci --error-on-warnings"])
def test_the_source_passes(command: str) -> None:
    subprocess.run(command.split(), cwd=REPOSITORY / "src/server/console", check=True)
