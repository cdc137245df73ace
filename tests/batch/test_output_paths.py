import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eyecatch.batch.output_paths import OutputPathResolver, normalize_filename
from eyecatch.io.discovery import Input


def resolve_names(paths, reserved=(), ignore_case=False):
    inputs = [Input(path, *path.split(":")[::-1]) for path in paths]
    with closing(sqlite3.connect("")) as connection:
        names = OutputPathResolver(connection, inputs, lambda _: ".png", ignore_case=ignore_case)
        names.resolve_collisions(lambda name: name in reserved)
        assert [path for path, _ in names] == list(paths)
        return [name for _, name in names]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("a.jpg s/a.jpg b.c.jpg", "a.png s/a.png b.c.png"),
        ("a.jpg a.png b.png", "a.jpg.png a.png.png b.png"),
        ("a.jpg a.png a.jpg.webp", "a.jpg.png a.png.png a.jpg.webp.png"),
        ("x:a.jpg y:a.jpg y:b.jpg", "x/a.png y/a.png b.png"),
        ("x:a.jpg y:a.png", "a.jpg.png a.png.png"),
        ("a.jpg A.jpg", "a.png A.png"),
        ("caf\udce9.jpg", "caf\udce9.png"),
    ],
)
def test_each_input_gets_its_shortest_unique_name(paths, expected):
    assert resolve_names(paths.split()) == expected.split()


def test_ignore_case_also_ignores_unicode_normalization():
    assert resolve_names(["a.jpg", "A.gif"], ignore_case=True) == ["a.jpg.png", "A.gif.png"]
    assert resolve_names(["\xe9.jpg", "e\u0301.gif"], ignore_case=True)[0] == "\xe9.jpg.png"


PARTS = (["", "x:", "y:"], ["a", "A", "x/a", "a.jpg", "a.jpg.1"], [".jpg", ".png"])
PATH = st.tuples(*map(st.sampled_from, PARTS)).map("".join)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(PATH, max_size=12), st.sets(PATH, max_size=5))
def test_names_are_distinct_and_not_reserved(paths, reserved):
    names = resolve_names(paths, reserved, ignore_case=True)
    assert len(set(map(normalize_filename, names))) == len(paths)
    assert not reserved & set(names)
