import shutil

import pytest

from tests.patterns.world import SIX_THEMES, World


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


@pytest.fixture(scope="session")
def _first_night(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("themes"))
    world.add_themes(SIX_THEMES)
    world.night()
    return world.lake


@pytest.fixture
def themes(_first_night, tmp_path):
    """Six themes of 30 requests each, on day 0, after their first nightly run."""
    shutil.copytree(_first_night, tmp_path / "lake")
    return World(tmp_path, first_number=1_000)
