import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracelake.observe.masking import mask

# Keys are put together here so that no scanner takes this file for a leak.
KEY_TAIL = "a1B2c3D4e5F6g7H8i9J0"

VALUES = [
    ("jane.doe+shop@mail.example.co.uk", "[email]"),
    ("jörg.müller@bücher.example", "[email]"),
    ("sean.o'brien@example.com", "[email]"),
    ("JANE_DOE@EXAMPLE.COM", "[email]"),
    ("jane%40example.com", "[email]"),
    ("jane [at] example.com", "[email]"),
    ("+1 (415) 555-0123", "[phone]"),
    ("+14155550123", "[phone]"),
    ("+44 20 7946 0958", "[phone]"),
    ("+49 (0)30 901820", "[phone]"),
    ("(415) 555-0123", "[phone]"),
    ("415-555-0123", "[phone]"),
    ("415.555.0123", "[phone]"),
    ("1-800-555-0123", "[phone]"),
    ("020 7946 0958", "[phone]"),
    ("07700 900123", "[phone]"),
    ("06 12 34 56 78", "[phone]"),
    ("4111 1111 1111 1111", "[card]"),
    ("4111\u00a01111\u00a01111\u00a01111", "[card]"),
    ("4111-1111-1111-1112", "[card]"),
    ("5555555555554444", "[card]"),
    ("3782 822463 10005", "[card]"),
    (f"sk-ant-api03-{KEY_TAIL}", "[secret]"),
    (f"sk_live_{KEY_TAIL}", "[secret]"),
    (f"ghp_{KEY_TAIL}", "[secret]"),
    ("AKIA" + "IOSFODNN7EXAMPLE", "[secret]"),
    (f"eyJ{KEY_TAIL}.eyJ{KEY_TAIL}.{KEY_TAIL}", "[secret]"),
    (f"-----BEGIN RSA PRIVATE KEY-----\n{KEY_TAIL}\n-----END RSA PRIVATE KEY-----", "[secret]"),
]

IN_CONTEXT = [
    ("call me at 4155550123, please", "call me at [phone], please"),
    ('{"phone_number": "4155550123"}', '{"phone_number": "[phone]"}'),
    ("my number is 555-0123", "my number is [phone]"),
    ("card number 1234567812345678", "card number [card]"),
    ("4111 1111 1111 1111 12/27 cvv 123", "[card] 12/27 cvv [secret]"),
    ("415-555-0123 415-555-0124", "[phone] [phone]"),
    ("请联系jane@example.com谢谢", "请联系[email]谢谢"),
    ("to='jane@example.com'", "to='[email]'"),
    ("My password is hunter2.", "My password is [secret]."),
    ("password: swordfish", "password: [secret]"),
    ("my PIN is 4821", "my PIN is [secret]"),
    ('{"password": "correct \\"horse\\" staple", "n": 1}', '{"password": "[secret]", "n": 1}'),
    ('{\\"api_key\\": \\"abc\\", \\"n\\": 1}', '{\\"api_key\\": \\"[secret]\\", \\"n\\": 1}'),
    ("AWS_SECRET_ACCESS_KEY=wJalr/K7MDENG ls", "AWS_SECRET_ACCESS_KEY=[secret] ls"),
    ("GET /a?access_token=abc&page=2", "GET /a?access_token=[secret]&page=2"),
    (f"Authorization: Bearer {KEY_TAIL}", "Authorization: Bearer [secret]"),
    ("Authorization: Basic dXNlcjpwYXNz", "Authorization: Basic [secret]"),
    ("postgres://app:p@ss@db.example.com/shop", "postgres://app:[secret]@db.example.com/shop"),
]

HARMLESS = [
    "Order #W2378156, item 4983901480, paid with credit_card_9513926",
    "order 112-1234567-1234567 and order number 123-456-7890",
    "ORD-2026-000123 and INV-415-555-0123",
    "2026-06-01T12:00:00+05:30, 01.06.2026 12:30, 06-01-2026 10:15 and 2026-06-01 12:00",
    "$1,234,567.89, +1234567.89, 1 234 567 and 0.4111111111111111",
    "1780315200000 and 1780315200000000000",
    "550e8400-e29b-41d4-a716-446655440000 at 192.168.100.200",
    '{"Smartphone": "1801728040", "tool_call_id": "1234567890"}',
    "react@18.2.0 and @support",
    "The password is incorrect, so the user asked for a password reset.",
    'Invalid token: expired. {"max_tokens": 4096, "token": null}',
    "The user wants to change their PIN to a new one.",
    "task-management-system-overview and caf\\u00e9",
]


@pytest.mark.parametrize(("value", "placeholder"), VALUES)
def test_values_are_masked_in_prose_and_in_nested_json(value, placeholder):
    assert mask(f"Use {value}. Thanks") == f"Use {placeholder}. Thanks"
    nested = json.dumps({"body": json.dumps({"note": f"Use\n{value}\tnow"})})
    assert json.loads(json.loads(mask(nested))["body"]) == {"note": f"Use\n{placeholder}\tnow"}


@pytest.mark.parametrize(("text", "masked"), IN_CONTEXT)
def test_values_are_recognised_by_what_surrounds_them(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize("text", HARMLESS)
def test_ids_dates_amounts_and_talk_of_passwords_are_left_alone(text):
    assert mask(text) == text


PIECES = [*(text for text, _ in VALUES + IN_CONTEXT), *HARMLESS, *" \n\\\"'.-+@:=1a", "\\n", "token", "card"]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_masking_twice_changes_nothing(text):
    assert mask(mask(text)) == mask(text)


@pytest.mark.parametrize(
    "unit", ["a", "1", "1 ", "a.", "a@", "\\", "sk-", "eyJ", "token=", 'pwd="\\', "://a:"]
)
def test_a_value_is_found_after_a_long_repetitive_text(unit):
    """A pattern that backtracked would not finish."""
    assert mask(unit * (100_000 // len(unit)) + "\n\njane@example.com").endswith("\n[email]")
