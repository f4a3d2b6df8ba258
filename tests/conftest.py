import os
from uuid import uuid4

import pytest

from tests.servers import S3_BUCKET, s3_environment, seaweedfs
from tests.support import Pipeline


def pytest_configure():
    # No test may pick up the developer's own settings, credentials or endpoints.
    inherited = ("TRACELAKE_", "AWS_", "ANTHROPIC_", "OPENAI_", "DAGSTER_")
    for name in [name for name in os.environ if name.startswith(inherited)]:
        del os.environ[name]
    os.environ |= {"DAGSTER_DISABLE_TELEMETRY": "1", "AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline(tmp_path)


@pytest.fixture(scope="session")
def s3_port(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("s3")) as port:
        yield port


@pytest.fixture
def s3(s3_port, monkeypatch):
    """A fresh `s3://` prefix on a real server, with the environment set to reach it."""
    for name, value in s3_environment(s3_port).items():
        monkeypatch.setenv(name, value)
    return f"s3://{S3_BUCKET}/{uuid4().hex}"
