"""Picks the observer that the settings ask for."""

from tracelake.models.chat import Chat
from tracelake.observe.findings import Observer
from tracelake.observe.llm.excerpt import estimate_tokens
from tracelake.observe.llm.observer import LlmObserver
from tracelake.observe.local.observer import LocalObserver
from tracelake.run import Run

_TOKENS_BESIDE_THE_EXCERPT = 1_500
_TOKENS_PER_ANSWER = 400


def choose_observer(run: Run, waiting_spans: int, waiting_segments: int) -> Observer:
    """Called once a run, with the size of the work ahead."""
    if run.settings.observer.kind == "local":
        return LocalObserver()
    chat = Chat(run)
    if waiting_segments:
        tokens = _TOKENS_BESIDE_THE_EXCERPT + estimate_tokens(run.settings, waiting_spans, waiting_segments)
        chat.say_estimate("Observing", waiting_segments, tokens, _TOKENS_PER_ANSWER)
    return LlmObserver(chat, LocalObserver(), run.settings)
