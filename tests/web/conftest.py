import pytest

from tests.query.world import build_world
from tests.web.serving import MAIN, app_for, client_for, serving


@pytest.fixture(scope="session")
def served_world(tmp_path_factory):
    """Shared, so no test may write to it."""
    return build_world(tmp_path_factory.mktemp("served"))


@pytest.fixture(scope="session")
def api_url(served_world):
    with serving(app_for(served_world)) as url:
        yield url


@pytest.fixture
def api(api_url):
    with client_for(api_url, MAIN) as client:
        yield client
