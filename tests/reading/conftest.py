import pytest

from crnn import Recognizer


@pytest.fixture(scope="session")
def recognizer():
    return Recognizer.load(device="cpu")
