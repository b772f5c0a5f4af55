import pytest

from crnn import PageReader
from tests.ppocr import DETECTOR


@pytest.fixture(scope="session")
def reader():
    return PageReader(DETECTOR)
