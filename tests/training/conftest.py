import time

import pytest


@pytest.fixture(scope="session")
def wait_for_step(metrics):
    def wait(process, folder, step):
        deadline = time.monotonic() + 180
        while not any(row["step"] >= step for row in metrics(folder, "loss")):
            assert process.poll() is None, process.communicate()[1]
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait
