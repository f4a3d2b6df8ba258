import pytest

from tests.query.world import build_world


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """Shared, so no test may write to it."""
    return build_world(tmp_path_factory.mktemp("world"))
