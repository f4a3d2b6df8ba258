import re


class TracelakeError(Exception):
    """A failure that the user can act on. Its message names the cause and needs no traceback."""


def is_storage_failure(error: BaseException) -> bool:
    """A full disk, a refused request or a server that is down. Told by name, to import nothing."""
    return any(
        kind is OSError or kind.__name__ in ("BaseError", "DeltaError") for kind in type(error).__mro__
    )


def describe_failure(error: BaseException) -> str:
    uncoloured = re.sub(r"\x1b\[\d+m", "", str(error))
    return " ".join(uncoloured.partition("Debug source:")[0].split())
