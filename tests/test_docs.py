"""The examples of the manual, of the docstrings and of released manuals run, and links resolve."""

import doctest
import inspect
import re
import shlex
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import eyecatch

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
RELEASED_EXAMPLES = sorted(ROOT.glob("tests/released_examples/*/*.md"))
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PUBLIC_MODULES = ("eyecatch", "eyecatch.metrics", "eyecatch.spectrum", "eyecatch.video")


def get_page_id(page):
    return page.relative_to(ROOT).as_posix()


def extract_examples(page):
    """Yield each runnable example as (language, code); of a shell block, each eyecatch command."""
    for is_skipped, language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python" and not is_skipped:
            yield language, code
        elif language == "sh" and not is_skipped:
            lines = code.replace("\\\n", " ").splitlines()
            yield from ((language, line) for line in lines if line.startswith("eyecatch "))


def get_public_objects(module_name):
    module = import_module(module_name)
    members = {name: getattr(module, name) for name in module.__all__}
    return {name: member for name, member in members.items() if callable(member)}


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES + RELEASED_EXAMPLES if any(extract_examples(page))],
    ids=get_page_id,
)
def test_page_examples_run(page, example_directory, cli):
    namespace = {"__name__": "__main__"}
    for language, code in extract_examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            words = shlex.split(code, comments=True)[1:]
            redirections = [index for index, word in enumerate(words) if word in (">", "|")]
            result = cli(*words[: min(redirections, default=None)])
            assert result.exit_code == 0, f"{code}\n{result.output}"


@pytest.mark.parametrize("module_name", PUBLIC_MODULES)
def test_every_public_name_has_an_example_that_runs(module_name, example_directory):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    undocumented = []
    for name, member in get_public_objects(module_name).items():
        docstring = inspect.getdoc(member) or ""
        headings = [
            "Examples",
            *["Parameters"]
            * bool(inspect.isfunction(member) and inspect.signature(member).parameters),
        ]
        undocumented += [
            (name, heading) for heading in headings if f"{heading}\n---" not in docstring
        ]
        namespace = {**vars(import_module(module_name)), "eyecatch": eyecatch, "np": np}
        for test in doctest.DocTestFinder().find(member, name, globs=namespace):
            runner.run(test)
    assert not runner.failures
    assert undocumented == []


def test_reference_lists_every_public_name():
    reference = (ROOT / "docs/reference/eyecatch.md").read_text("utf-8")
    listed = re.findall(r"^::: eyecatch\.(\w+)$", reference, re.MULTILINE)
    assert sorted(listed) == sorted(get_public_objects("eyecatch"))


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_links_resolve_and_figure_blocks_are_filled(page):
    text = BLOCK.sub("", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
    assert not re.search(r"<!-- figures:.* -->\n<!-- /figures -->", page.read_text("utf-8"))


def test_site_navigation_lists_every_page():
    navigation = (ROOT / "zensical.toml").read_text("utf-8")
    names = [page.relative_to(ROOT / "docs").as_posix() for page in PAGES[1:]]
    assert [name for name in names if f'"{name}"' not in navigation] == []
