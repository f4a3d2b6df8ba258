"""Seeded, awkward traffic: gaps around the 30-minute rule, shared ids, mixed versions and errors."""

from tests.support import agent, error, tool, trace, user

_GAPS = (1, 5, 60, 1799, 1800, 1801, 40_000, 90_000)
_REQUESTS = (
    "I need a refund for the lamp I bought.",
    "Where is my parcel? It is a week late.",
    "This is useless, I already told you that twice!",
    "Thank you so much, that was perfect.",
)


def random_traffic(random, conversations=8):
    """Traces with distinct timestamps, in time order for each conversation."""
    traces = []
    for number in range(conversations):
        session, at = f"c{number // 2}", random.randrange(200_000) + number / 100
        for _ in range(random.randint(1, 12)):
            at += random.choices(_GAPS, (8, 8, 4, 1, 1, 1, 1, 1))[0]
            metadata = {
                "project": "ab"[number % 2],
                "recipe_git_commit_sha": random.choice(["v1", "v1", "v2"]),
            }
            where = {"session": session, "at": at, "metadata": metadata | {f"key{random.randrange(2)}": at}}
            call = {"provider": "openai", "model": "gpt-4o", "inputTokens": random.randrange(1, 900)}
            choices = [
                user(random.choice(_REQUESTS), userId=f"u{number}", **where),
                agent(random.choice(["Your refund is issued.", "What is your order number?"]), **where),
                tool("refund_order", {"id": number}, "Error: timed out", False, **where),
                tool("find_order", {"id": number}, {"status": "shipped"}, **where),
                error("429 Too Many Requests", **where),
                trace("llm_call", llm=call, **where),
            ]
            traces += random.choices(choices, (4, 4, 1, 1, 1, 2))
    return traces
