import pytest

from tests.trends.world import World


@pytest.fixture
def world(tmp_path):
    return World(tmp_path / "lake")
