"""How one request to a provider can end."""

from typing import NamedTuple


class Reply(NamedTuple):
    text: str
    input_tokens: int
    """0 where the server reports no usage."""
    output_tokens: int
    defect: str | None
    """Why the text is likely to be unusable."""


class Failure(NamedTuple):
    reason: str
    """Safe to store and show."""
    retry: bool = False
    """Worth another try in this run."""
    stop: bool = False
    """No other request would fare better."""
    blame: bool = False
    """This very prompt may be the cause."""
    billed: bool = False
    """The provider may charge for it."""
    sent: bool = True
    wait_seconds: float = 0
