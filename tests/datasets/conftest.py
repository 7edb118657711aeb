import pytest

from tests.server import serve


@pytest.fixture
def server():
    with serve() as running:
        yield running
