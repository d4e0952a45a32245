import os
import signal

import launch
import pytest


@pytest.fixture(autouse=True)
def end_what_a_test_left_running():
    """Module fixtures start their processes before this, and keep them."""
    before = len(launch.STARTED)
    yield
    for process in launch.STARTED[before:]:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(timeout=20)
    del launch.STARTED[before:]
