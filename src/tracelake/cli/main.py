"""The `tracelake` command."""

import gc
import sys

import typer

from tracelake.cli import (
    compare,
    conversations,
    daemon,
    demo,
    evaluate,
    events,
    forget,
    inspect,
    metrics,
    patterns,
    pipeline,
    rejects,
    serve,
    status,
)
from tracelake.cli.options import say
from tracelake.errors import TracelakeError, describe_failure, is_storage_failure

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def describe() -> None:
    """Finds what keeps happening in your AI agent's traces."""


_COMMANDS = (demo, pipeline, daemon, status, serve, compare, inspect, evaluate, forget)
_GROUPS = (patterns, conversations, events, metrics, rejects)
for module in (*_COMMANDS, *_GROUPS):
    app.add_typer(module.app)


def main() -> None:
    # Dagster's import makes many objects that never die. Scanning them, then and at exit, costs a second.
    gc.set_threshold(50_000)
    try:
        app()
    except TracelakeError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except Exception as error:
        if not is_storage_failure(error):
            raise
        say(f"Error: storage failed. Nothing is lost, and the next run carries on. {describe_failure(error)}")
        sys.exit(1)
    finally:
        gc.freeze()
