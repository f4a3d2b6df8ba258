import os

import pytest

from tests.support import Pipeline


def pytest_configure():
    for name in [name for name in os.environ if name.startswith("TRACELAKE_")]:
        del os.environ[name]
    os.environ |= {"DAGSTER_DISABLE_TELEMETRY": "1", "AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline(tmp_path)
