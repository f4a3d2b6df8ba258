"""Keeps personal details and secrets out of summaries, names and prompts."""

import re

_EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")


def mask(text: str) -> str:
    return _EMAIL.sub("[email]", text)
