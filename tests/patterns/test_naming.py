import polars as pl
import pytest

from tests.fake_provider import Refusal, provider  # noqa: F401
from tests.patterns.world import SIX_THEMES
from tracelake.patterns.phrases import candidate_names


@pytest.mark.parametrize(
    ("texts", "name"),
    [
        (
            ["Hi, I would like to close my account, thanks", "how to close an account for good"],
            "Close my account",
        ),
        (
            ["Hello. Why was I charged twice?", "I was charged twice at the cafe in Oslo"],
            "Why was I charged twice?",
        ),
        (["Cancel order: cancel my tent order", "Cancel order: the boots order, cancel"], "Cancel order"),
        (["Send card link: update my card", "Send card link: I must update the card"], "Update my card"),
        (["HOW DO I RESET MY PIN", "HOW DO I RESET MY PIN!!!"], "How do I reset my pin?"),
    ],
)
def test_a_name_is_the_plainest_phrase_of_the_texts(texts, name):
    members = pl.DataFrame({"topic": texts, "observation_id": ["a", "b"], "score": 0.9})
    assert candidate_names(members, whole=False)[0][0] == name


def test_a_name_passes_over_what_leads_up_to_the_request():
    texts = [f"I recently placed an order, and I want to exchange the {x}" for x in ("lamp", "old lamp")]
    members = pl.DataFrame({"topic": texts, "observation_id": ["a", "b"], "score": 0.9})
    assert candidate_names(members, whole=False)[0][0] == "Exchange the lamp"


def test_texts_with_few_words_in_common_are_named_by_an_example():
    texts = ["Divide ten by four", "Square root of nine", "Add six and two", "Multiply seven times three"]
    members = pl.DataFrame({"topic": texts, "observation_id": list("abcd"), "score": [0.9, 0.6, 0.6, 0.6]})
    assert candidate_names(members, whole=False)[0][0] == "Requests like \u201cDivide ten by four\u201d"


def test_names_and_descriptions_are_masked(world):
    world.add("mail", ["Send the invoice to ada@example.com"] * 12)
    world.night()
    (pattern,) = world.patterns().values()
    assert "invoice" in pattern["name"] and "ada@" not in pattern["name"] + pattern["description"]


def test_a_pattern_that_the_provider_refuses_to_name_gets_its_local_name(world, provider):  # noqa: F811
    def respond(request):
        if "refund" in request.text:
            return Refusal()
        return {"name": f"Theme of {request.data['observations'][0]}", "description": "By the model."}

    provider.respond = respond
    world.settings["llm"] = provider.settings()
    world.add_themes(["refund", "weather", "music"], stop=15)
    report = world.night()
    assert report.failed == 0 and "keep their local names" in report.notes[0]
    assert list(world.patterns(named_by="local")) == [world.pattern_of("refund")]
    assert [p["description"] for p in world.patterns(named_by="llm").values()] == ["By the model."] * 2


def test_the_model_is_asked_only_about_new_patterns_and_cannot_repeat_a_name(themes, provider):  # noqa: F811
    names = themes.names()
    provider.respond = lambda request: {"name": names[themes.pattern_of("music")], "description": "Teeth."}
    themes.settings["llm"] = provider.settings()
    themes.add_themes([*SIX_THEMES, "dentist"], 30, 45, day=1)
    themes.night()
    assert len(provider.requests) == 1
    assert themes.names().items() > names.items() and len(set(themes.names().values())) == 7
    assert themes.patterns()[themes.pattern_of("dentist")]["description"] == "Teeth."


def test_model_names_can_be_turned_off(world, provider):  # noqa: F811
    world.settings |= {"llm": provider.settings(), "patterns": {"llm_names": False}}
    world.add("refund", 12)
    assert world.night().created == 1
    assert provider.requests == []
