"""Runs the examples of the manual, and those in docstrings.

On each page, in order and in one empty folder: a block fenced with title="NAME" is saved under that name, a python
block is run, and each `$ mdpcheck` line of a console block is run and must print the lines shown under it.
"""

import doctest
import os
import pkgutil
import re
import shlex
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
LAYERS = [import_module(f"mdpcheck.{layer}") for layer in ("models", "proofs", "checkers", "cli")]


def assert_shown(shown, output):
    rest = " ".join(output.split())
    for line in shown:
        if (words := " ".join(line.split())) not in ("", "..."):
            assert words in rest, f"{line!r} is not in:\n{output}"
            rest = rest.partition(words)[2]


def test_a_line_that_is_not_printed_is_noticed():
    with pytest.raises(AssertionError, match="'a' is not in"):
        assert_shown(["b", "a"], "a\nb")


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples(page, mdpcheck, monkeypatch):
    monkeypatch.setattr(sys, "path", [os.getcwd(), *sys.path])
    namespace = {"__name__": "example"}
    for language, title, body in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(body)
        elif language == "python":
            exec(compile(body, page, "exec"), namespace)
        elif language == "console":
            for command in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                line, *shown = command.splitlines()
                program, *arguments = shlex.split(line, comments=True)
                result = mdpcheck(*arguments)
                assert program == "mdpcheck"
                assert shown or result.code in (0, 1), result.err
                assert_shown(shown, result.out + result.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", BLOCK.sub("", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", BLOCK.sub("", page.read_text())):
        headings = re.findall(r"^#+ (.*)", (page.parent / file if file else page).read_text(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_docstring_examples():
    names = [found.name for layer in LAYERS for found in pkgutil.walk_packages(layer.__path__, f"{layer.__name__}.")]
    modules = [import_module(name) for name in names if not name.endswith("__main__")]
    results = [doctest.testmod(module) for module in modules if b">>>" in Path(module.__file__).read_bytes()]
    assert sum(result.failed for result in results) == 0 < sum(result.attempted for result in results)
