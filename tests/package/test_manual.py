"""The README and the manual: their code runs, and what they point to exists."""

import re
import runpy

import pytest
from manual_data import readers_data
from support import ROOT

import fastread as fr

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def test_the_api_reference_is_that_of_the_docstrings(capsys):
    runpy.run_path(str(ROOT / "scripts/api_reference.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs/api.md").read_text()


def code_in(page):
    """Blocks marked `py` are excerpts, or need a GPU, a bucket or a trainer."""
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("page", list(filter(code_in, PAGES)), ids=lambda page: page.name)
def test_the_code_of_each_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    with readers_data(page.stem) as names:
        exec(compile(code_in(page), page.name, "exec"), {"fr": fr, **names})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_in_the_manual_leads_to_a_file_and_a_heading(page):
    def prose(path):
        return re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)

    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", ["tour.md", "extending.md", "architecture.md"])
def test_each_source_file_that_the_pages_for_developers_name_exists(page):
    names = re.findall(r"`([\w/]+\.(?:h|cc|py))`", (ROOT / "docs" / page).read_text())
    files = [str(path) for top in ("cpp", "fastread", "tests") for path in (ROOT / top).rglob("*")]
    assert names
    assert [name for name in names if not any(f.endswith(f"/{name}") for f in files)] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[[\w-]+\]\((\S+\.md)\)", (ROOT / "README.md").read_text(), re.M)
    assert {ROOT / name for name in [*listed, "README.md"]} == set(PAGES)
