import pytest

from tests.kafka.support import open_topic


@pytest.fixture
def topic():
    with open_topic() as made:
        yield made
