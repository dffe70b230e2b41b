"""Tests of the `circlet` program as scripts call it. They run from the project's root."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def program():
    return Path(os.environ.get("CIRCLET", "build/release/bin/circlet")).resolve()


@pytest.fixture(scope="session")
def circlet(program):
    """Runs the program, checks its exit status, and returns the finished process."""

    def run(*arguments, status=0, **options):
        command = [program, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
