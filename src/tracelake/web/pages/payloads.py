"""A tool's arguments and result, laid out for reading."""

import msgspec

_ONE_LINE, _LONGEST, _MOST_BRACKETS = 80, 100_000, 500


def laid_out(text: str) -> str:
    """Numbers stay exactly as they were written. Anything but JSON of a modest size is left alone."""
    # Indenting grows with the square of the depth.
    brackets = text.count("{") + text.count("[")
    if not text.startswith(("{", "[")) or len(text) > _LONGEST or brackets > _MOST_BRACKETS:
        return text
    try:
        return _as_fields(text) or msgspec.json.format(text, indent=2 if len(text) > _ONE_LINE else 0)
    except msgspec.DecodeError, UnicodeError:
        return text


def _as_fields(text: str) -> str | None:
    """A script or a file's content is unreadable as a JSON string, so an object with one shows unquoted."""
    if not text.startswith("{") or "\\n" not in text:
        return None
    fields = {
        name: msgspec.json.decode(raw) if bytes(raw).startswith(b'"') else bytes(raw).decode()
        for name, raw in msgspec.json.decode(text, type=dict[str, msgspec.Raw]).items()
    }
    if not any("\n" in value for value in fields.values()):
        return None
    return "\n".join(
        f"{name}:\n{value}" if "\n" in value else f"{name}: {value}" for name, value in fields.items()
    )
