"""The notebook and the examples in the docs run as they are written."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import execute

import tracelake
from docs import write_fields
from tests.ingest.building import chat, request, span
from tests.ingest.reading import lines, settled, turns_of
from tracelake.ingest.readers.names import NAMES
from tracelake.settings import load_settings

ROOT = Path(__file__).parents[2]


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert found
    return found


def test_the_notebook_goes_from_a_pattern_to_a_transcript_with_plots(world, monkeypatch):
    monkeypatch.setenv("TRACELAKE_LAKE", str(world.lake))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = execute(nbformat.read(ROOT / "examples/investigate.ipynb", as_version=4))
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in data for data in shown) == 2
    assert any("order has shipped" in data.get("text/html", "") for data in shown)


def test_the_python_examples_run(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lake").symlink_to(world.lake)
    monkeypatch.setattr(tracelake, "open", lambda uri, real=tracelake.open: real(uri, project="shop"))
    names = {}
    exec("\n".join(examples("python.md", "python")), names)
    assert names["replay"].turns.height and names["cost"].frame.height
    assert len(list(tmp_path.glob("inbox/**/*.gz"))) == 1


@pytest.mark.parametrize("text", examples("metrics.md", "json"))
def test_the_metrics_examples_give_rows(world, text):
    assert tracelake.open(world.lake).metrics(json.loads(text)).frame.height


def test_the_field_reference_is_current():
    assert write_fields.PAGE.read_text() == write_fields.render(), "run python docs/write_fields.py"


def test_the_native_example_is_one_conversation():
    (text,) = examples("formats.md", "json")
    assert [turn.role for turn in turns_of(settled(text.encode()))] == ["user", "tool", "agent"]


def test_the_mapping_example_applies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tracelake.toml").write_text(*examples("formats.md", "toml"))
    resource = {"service.name": "till", "service.version": "4f2a9c1"}
    content = lines(request(span(1, values=chat(5) | {"ticket": "T-7"}), resource=resource))
    spans = settled(content, path="shop/staging/a.json", **dict(load_settings().ingest))
    columns = ("conversation_id", "runtime_group", "recipe_git_commit_sha", "project", "environment")
    assert spans.select(columns).rows() == [("T-7", "till", "4f2a9c1", "shop", "staging")]


def test_the_standard_names_are_documented():
    page = (ROOT / "docs/formats.md").read_text()
    for column, (_, *names) in NAMES.items():
        assert f"| `{column}` | {', '.join(f'`{name}`' for name in names)} |" in page
