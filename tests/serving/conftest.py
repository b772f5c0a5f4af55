import pytest

from tests.browser import browser  # noqa: F401
from tests.serving.client import Service


@pytest.fixture(scope="session")
def service(spawn, tmp_path_factory):
    yield (service := Service(spawn, tmp_path_factory.mktemp("serve") / "log", "--max-pages=3"))
    service.process.kill()


@pytest.fixture
def start(spawn, tmp_path):
    started = []

    def run(*flags, **env):
        started.append(Service(spawn, tmp_path / "log", *flags, env=env))
        return started[-1]

    yield run
    for service in started:
        service.process.kill()
