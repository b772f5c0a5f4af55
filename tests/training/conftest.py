import json
import time

import pytest
import torch


@pytest.fixture(scope="session")
def metrics():
    def read(folder, kind):
        """The rows of metrics.jsonl that have the key `kind`."""
        path = folder / "metrics.jsonl"
        rows = map(json.loads, path.read_bytes().split(b"\n")[:-1] if path.exists() else [])
        return [row for row in rows if kind in row]

    return read


@pytest.fixture(scope="session")
def stored():
    return lambda folder, name="last.pt": torch.load(folder / name, weights_only=True)


@pytest.fixture(scope="session")
def wait_for_step(metrics):
    def wait(process, folder, step):
        deadline = time.monotonic() + 180
        while not any(row["step"] >= step for row in metrics(folder, "loss")):
            assert process.poll() is None, process.communicate()[1]
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait
