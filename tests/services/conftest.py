import pytest

from bayesfleet_services.testing import Fleet
from tests.services.support import MODEL_TEXT


@pytest.fixture
def model_file(tmp_path):
    path = tmp_path / "model.yaml"
    path.write_text(MODEL_TEXT)
    return path


@pytest.fixture
async def fleet(model_file):
    async with Fleet(model_file) as started:
        yield started
