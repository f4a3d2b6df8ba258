"""What the local observer notes on each lens, one short chat at a time."""

import json
from dataclasses import replace

import pytest

from tracelake.observe.findings import most_telling
from tracelake.observe.local.observer import LocalObserver
from training.chats import parse_chat, written_chats

REFUND = "U: Please refund order 7731."
ISSUED = "A: Your refund has been issued."


def noted(lens, *lines, **last_turn):
    segment = parse_chat(list(lines))
    segment = replace(segment, turns=[*segment.turns[:-1], replace(segment.turns[-1], **last_turn)])
    (analysis,) = LocalObserver().observe([segment])
    return [finding for finding in most_telling(analysis.findings) if finding.lens == lens]


def labels(lens, *lines, **last_turn):
    return [finding.label for finding in noted(lens, *lines, **last_turn)]


def test_the_intent_is_the_request_past_greetings_and_identity_checks():
    (intent,) = noted(
        "user_intent",
        "U: Hi there!",
        "A: Hello! What is your name?",
        "U: My name is Priya Raman and my zip code is 10027.",
        "A: Thanks. How can I help?",
        "U: I'd like to return the kettle from order #W5270061.",
    )
    assert intent.summary == "The user wanted to return the kettle from an order."
    assert intent.evidence == ("s4",)


@pytest.mark.parametrize(
    ("message", "particulars"),
    [
        ("Send $250.50 to Jennifer Okonkwo on March 3rd", ["250", "Jennifer", "Okonkwo", "March"]),
        ("Change my address to 159 Hickory Lane, Charlotte 28243", ["159", "Hickory", "Charlotte", "28243"]),
        ("Hi, I'm Zbigniew, cancel booking XK4P2Q for jo@example.com", ["Zbigniew", "XK4P2Q", "jo@"]),
        ("book me in with Dr. Morgan on Friday at 3 pm", ["Morgan", "Friday", "3"]),
    ],
)
def test_an_intent_drops_names_addresses_ids_dates_and_amounts(message, particulars):
    (intent,) = noted("user_intent", f"U: {message}")
    assert [word for word in particulars if word in intent.summary + intent.topic] == []


def test_an_intent_keeps_the_products_that_it_is_about():
    (intent,) = noted("user_intent", "U: Can I use Apple Pay with 2FA turned on?")
    assert intent.topic == "Can I use Apple Pay with 2FA turned on?"


def test_a_further_request_is_less_confident_than_the_main_one():
    main, further = noted(
        "user_intent",
        "U: I need to cancel my subscription.",
        "A: It is cancelled.",
        "U: I also need a copy of my last invoice.",
    )
    assert "subscription" in main.topic
    assert "invoice" in further.topic


def test_thanks_for_a_deed_is_no_further_request():
    (only,) = noted(
        "user_intent",
        "U: I need to change my flight.",
        "A: That is done. Is there anything else I can help with?",
        "U: Thank you for confirming the cancellation and the refund. That's all I needed.",
    )
    assert "flight" in only.topic


@pytest.mark.parametrize("message", ["Ich möchte meine Bestellung stornieren.", "今天会下雨吗"])
def test_a_request_in_another_language_has_an_intent_and_no_feeling(message):
    chat = "U: Hallo", "A: Hallo!", f"U: {message}", "A: Gerne, erledigt."
    assert [intent.topic for intent in noted("user_intent", *chat)] == [message]
    assert labels("user_sentiment", *chat) == []


def test_a_greeting_is_no_intent_and_a_lone_message_no_failure():
    assert labels("user_intent", "U: hello!") == []
    assert labels("task_resolution", "U: My card has not arrived.") == []


@pytest.mark.parametrize(
    ("message", "label"),
    [
        ("Rate limit exceeded: 429 Too Many Requests", "rate_limit_error"),
        ("Error code: 529 - overloaded_error", "provider_api_error"),
        ("Request timed out after 30000ms", "provider_api_error"),
        ("OpenAI API returned an unexpected response", "provider_api_error"),
        ("401 Unauthorized: invalid x-api-key", "auth_error"),
        ("This model's maximum context length is 8192 tokens", "context_overflow"),
        ("Database query timed out", "timeout_error"),
        ("KeyError: 'order 429'", "application_error"),
    ],
)
def test_an_error_trace_is_named_by_its_cause(message, label):
    assert labels("environment_issue", REFUND, f"E: {message}") == [label]


@pytest.mark.parametrize(
    "result",
    [
        '{"error": {"code": 503, "message": "upstream down"}}',
        '{"success": false}',
        '{"status": 500}',
        '{"isError": true, "content": [{"type": "text", "text": "boom"}]}',
        "Error: connection refused",
    ],
)
def test_a_failure_that_only_the_result_shows_is_found(result):
    assert labels("environment_issue", REFUND, f"T: refund_order {{}} -> {result}") == ["tool_call_failed"]


@pytest.mark.parametrize(
    "result",
    [
        '{"error": null, "total": 429}',
        '{"payment_id": "p1", "status": "failed", "error": "card declined"}',
        '{"errors": 3, "warnings": 0}',
        "Error handling is described in chapter 4.",
    ],
)
def test_a_result_about_a_failure_is_not_one(result):
    assert labels("environment_issue", REFUND, f"T: get_payment {{}} -> {result}") == []


def test_one_cause_reads_alike_and_another_differently():
    def topic(error):
        (issue,) = noted("environment_issue", REFUND, f"F: refund_order {{}} -> {error}")
        return issue.topic

    assert (
        topic("Timeout after 3000ms (req_81f2)") == topic("deadline exceeded") == "`refund_order` timed out"
    )
    assert topic("Order A-1042 is already refunded") == topic("Order B-77 is already refunded")
    assert len({topic("Timeout"), topic("403 Forbidden"), topic("Order is already refunded")}) == 3


def test_severity_follows_whether_the_call_was_put_right():
    failed, worked = "F: refund_order {} -> Timeout", 'T: refund_order {} -> {"ok": true}'
    (left,) = noted("environment_issue", REFUND, failed)
    (retried,) = noted("environment_issue", REFUND, failed, worked)
    assert (left.summary, left.severity) == ("`refund_order` timed out and was never retried.", "high")
    assert retried.severity == "low"


@pytest.mark.parametrize(
    ("call", "struggles", "issues"),
    [
        ('refund_order {"amount": "all"} -> amount must be a number', ["invalid_arguments"], []),
        ('get_order {"order_id": "9999"} -> Order not found', ["invalid_arguments"], []),
        ('get_order {"order_id": "7731"} -> Order not found', [], ["tool_call_failed"]),
        ('bash {"command": "pytest"} -> 1 failed, 3 passed', [], []),
    ],
)
def test_a_bad_call_is_told_from_a_broken_tool(call, struggles, issues):
    assert labels("agent_struggle", REFUND, f"F: {call}") == struggles
    assert labels("environment_issue", REFUND, f"F: {call}") == issues


def test_a_user_asking_about_rate_limits_is_no_environment_issue():
    chat = "U: What is a 429 rate limit error?", "A: Error 429 Too Many Requests means a rate limit was hit."
    assert labels("environment_issue", *chat) == []


def test_the_same_call_with_the_same_result_is_a_loop():
    assert labels("agent_struggle", REFUND, *['T: get_order {"id": "7731"} -> {"total": 5}'] * 3) == ["loop"]


TEST = 'F: run_tests {"path": "tests"} -> 1 failed'


@pytest.mark.parametrize(
    "calls",
    [
        [TEST, 'T: edit_file {"text": "a"} -> ok', TEST, 'T: edit_file {"text": "b"} -> ok', TEST],
        [f'T: get_order {{"id": "{number}"}} -> {{"status": "shipped"}}' for number in range(5)],
        ['T: get_job {"id": "1"} -> {"status": "running"}'] * 4,
    ],
    ids=["test and edit", "five orders", "polling"],
)
def test_steps_that_make_progress_are_no_loop(calls):
    assert labels("agent_struggle", "U: Please sort this out.", *calls) == []


@pytest.mark.parametrize(
    "call", ["F: refund_order {} -> Timeout", 'T: get_order {} -> {"status": "shipped"}']
)
def test_a_claim_that_no_call_backs_is_a_false_success_and_not_resolved(call):
    chat = REFUND, call, ISSUED, "U: Thanks!"
    assert labels("agent_struggle", *chat) == ["false_success"]
    assert [finding.resolution for finding in noted("task_resolution", *chat)] == ["blocked"]


@pytest.mark.parametrize(
    "lines",
    [
        ["F: refund_order {} -> Timeout", 'T: refund_order {} -> {"ok": true}', ISSUED],
        ['T: get_order {} -> {"status": "refunded"}', ISSUED],
        ["F: refund_order {} -> Timeout", "A: Your refund has not been issued."],
        [ISSUED],
    ],
    ids=["retried", "done before", "honest", "tools not logged"],
)
def test_a_claim_that_may_be_true_is_no_false_success(lines):
    assert labels("agent_struggle", REFUND, *lines) == []


def test_an_answer_is_checked_against_its_retrieved_documents():
    def struggles(answer):
        documents = ("Returns are accepted within 30 days of delivery.",)
        return labels(
            "agent_struggle", "U: How long do I have to return it?", f"A: {answer}", documents=documents
        )

    assert struggles("You can return it within 30 days of delivery.") == []
    assert struggles("You can return it within 90 days of delivery.") == ["unsupported_claim"]


def test_retrieval_that_finds_nothing_is_an_environment_issue():
    assert labels("environment_issue", REFUND, "A: I am not sure.", documents=()) == ["empty_retrieval"]


def test_a_tool_that_was_not_on_offer_is_noted():
    call = "T: issue_credit {} -> ok"
    assert labels("agent_struggle", REFUND, call, available_tools=("refund_order",)) == ["unknown_tool"]
    assert labels("agent_struggle", REFUND, call, available_tools=("issue_credit",)) == []


@pytest.mark.parametrize(
    ("lines", "label"),
    [
        (["A: Could you give me your order number?"], "asked_again"),
        (["A: I have noted an exchange.", "U: No, you got that wrong."], "user_correction"),
        (["A: "], "empty_output"),
        (["A: " + json.dumps({"name": "refund_order", "arguments": {}})], "malformed_output"),
        (
            ["A: Refunds usually reach the card that you paid with in a few days, depending on the"],
            "truncated_output",
        ),
        (
            [
                "A: What is the reason?",
                "U: Too small",
                "A: What is the reason?",
                "U: Size",
                "A: What is the reason?",
            ],
            "repeated_reply",
        ),
    ],
)
def test_a_poor_reply_is_a_struggle(lines, label):
    assert labels("agent_struggle", REFUND, *lines) == [label]


def test_anger_is_negative_and_names_what_set_it_off():
    (feeling,) = noted(
        "user_sentiment",
        REFUND,
        "F: refund_order {} -> Timeout",
        "A: Sorry.",
        "U: What a useless service. I am furious.",
    )
    assert (feeling.sentiment, feeling.severity) == ("negative", "high")
    assert feeling.topic == "The user was frustrated after `refund_order` failed"


def test_describing_a_problem_is_not_anger_and_a_routine_thanks_is_weak():
    problem = "U: The screen arrived cracked and the battery is dead.", "A: A new one is on its way."
    assert labels("user_sentiment", *problem) == []
    (thanks,) = noted("user_sentiment", *problem, "U: Thanks.")
    (praise,) = noted("user_sentiment", *problem, "U: Wow, you have been amazing!")
    assert thanks.confidence <= 0.6 < 0.8 < praise.confidence


def test_ordinary_support_chats_read_as_a_person_would_read_them():
    chats = written_chats()
    resolved, annoyed = [], []
    for chat, analysis in zip(chats, LocalObserver().observe([c.segments[0] for c in chats]), strict=True):
        findings = most_telling(analysis.findings)
        resolved.append(any(f.resolution == "resolved" for f in findings) == (chat.labels["success"] == "1"))
        annoyed.append(
            any(f.sentiment == "negative" for f in findings) == (chat.labels["user_annoyed"] == "1")
        )
    assert sum(resolved) >= 0.9 * len(chats)
    assert sum(annoyed) >= 0.9 * len(chats)


@pytest.mark.parametrize(
    ("lines", "label"),
    [
        (
            ["U: My customer id is 88213.", 'F: get_order {"order_id": "88213"} -> Not found'],
            "invalid_arguments",
        ),
        (
            ['T: cancel_order {"id": "7731"} -> ok', 'F: cancel_order {"id": "7731"} -> Not found'],
            "disallowed_call",
        ),
        (
            ['T: get_cart {} -> {"item_id": "5501"}', 'F: get_product {"product_id": "5501"} -> Not found'],
            "invalid_arguments",
        ),
        (
            [
                'T: list_orders {} -> {"7731": [], "7740": ["5501"]}',
                'F: refund_item {"order_id": "7731", "item_id": "5501"} -> Item not found',
            ],
            "invalid_arguments",
        ),
    ],
    ids=["a person's id", "a change made twice", "an item's id", "an item of another order"],
)
def test_a_missing_record_can_be_the_agents_fault(lines, label):
    assert labels("agent_struggle", REFUND, *lines) == [label]
    assert labels("environment_issue", REFUND, *lines) == []


def test_a_user_who_left_is_reported_with_what_the_agent_was_waiting_for():
    (ending,) = noted("task_resolution", "U: I want a refund", "A: Could you give me your order number?")
    assert ending.summary == "The user stopped replying while the agent waited for their order number."


def test_a_contradiction_is_found_in_the_middle_of_a_long_document():
    padding = "Parcels travel by road wherever possible. " * 60
    document = f"D: {padding}Gift cards are not refundable. {padding}"
    chat = "U: Can I get a refund on a gift card?", document, "A: Yes, gift cards are refundable."
    (analysis,) = LocalObserver().observe([parse_chat(list(chat))])
    assert "unsupported_claim" in [finding.label for finding in analysis.findings]
