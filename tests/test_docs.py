import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from docs import write_tables
from tracelake.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_table_reference_is_current():
    assert write_tables.PAGE.read_text() == write_tables.render(), "run python docs/write_tables.py"


def test_every_setting_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    sections = [
        Settings,
        *(type(f.default) for f in Settings.model_fields.values() if isinstance(f.default, BaseModel)),
    ]
    keys = [key for section in sections for key in section.model_fields]
    assert [key for key in keys if not re.search(rf"[`.\[\n]{key}\b", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
