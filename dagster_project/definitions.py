"""What `dagster dev` and `tracelake dagster` load."""

import dagster as dg

from tracelake.assets.workspace import Workspace
from tracelake.dagster_project.pipeline import build_definitions


@dg.definitions
def definitions() -> dg.Definitions:
    return build_definitions(Workspace())
