import json
import re
import sys

import pytest

from eyecatch.errors import DatasetError, InputError
from eyecatch.studies import li2015, reproduce
from eyecatch.studies.records import Experiment, Table, Value


@pytest.fixture
def set_experiments(monkeypatch):
    """`set_experiments(*functions)` makes them li2015's experiments, each on Toronto."""
    return lambda *functions: monkeypatch.setattr(
        li2015, "EXPERIMENTS", [Experiment(f.__name__, f, ("toronto",)) for f in functions]
    )


def count_images(toronto):
    yield Table("Counts", {"images": {"number": Value(len(toronto), 120)}})


def raise_error(toronto):
    raise DatasetError("<script>too few</script>")


def test_missing_sets_skip_their_experiments_and_say_where_to_get_them(cli, tmp_path):
    result = cli("reproduce", "li2015", "--data", tmp_path, "-o", tmp_path / "out")
    assert result.exit_code == 0
    assert "Neil.Bruce" in result.stderr
    assert re.search(r"reproduced +Eq\. 9", result.stdout)
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == ["li2015.html", "li2015.json"]
    sections = json.loads((tmp_path / "out/li2015.json").read_bytes())["sections"]
    assert [bool(s["skipped"]) for s in sections] == [
        bool(e.dataset_names) for e in li2015.EXPERIMENTS
    ]
    page = (tmp_path / "out/li2015.html").read_text("utf-8")
    assert set(re.findall(r'(?:src|href)="(#|[a-z]*:?)', page)) == {"data:", "#"}


def test_a_failed_experiment_is_escaped_and_the_others_run(
    cli, set_experiments, small_sets, tmp_path
):
    set_experiments(raise_error, count_images)
    result = cli("reproduce", "li2015", "--data", small_sets, "-o", tmp_path)
    assert result.exit_code == 1
    assert "Error: raise_error: <script>" in result.stderr
    record = json.loads((tmp_path / "li2015.json").read_bytes())
    assert (record["format"], record["tally"]) == (1, {})
    cell = record["sections"][1]["tables"]["Counts"]["images"]["number"]
    assert cell == {"ours": 4, "published": 120, "gap": -116}
    page = (tmp_path / "li2015.html").read_text("utf-8")
    assert "<script>" not in page
    assert "paper&nbsp;120" in page
    assert "-116.000" in page


@pytest.mark.parametrize("name", ["li2015.json", "li2015.html"])
def test_an_unwritable_output_fails_before_the_run(
    cli, set_experiments, small_sets, tmp_path, name
):
    set_experiments(lambda toronto: pytest.fail("the experiment ran"))
    (tmp_path / name).mkdir()
    result = cli("reproduce", "li2015", "--data", small_sets, "-o", tmp_path)
    assert result.exit_code == 1
    assert "cannot write" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_invalid_arguments_raise(cli, tmp_path):
    assert cli("reproduce", "li2016", "-o", tmp_path).exit_code == 2
    assert cli("reproduce", "li2015", "--data", tmp_path / "no", "-o", tmp_path).exit_code == 2
    with pytest.raises(InputError, match="li2015, miao2014"):
        reproduce("li2016")
    with pytest.raises(DatasetError, match="nowhere"):
        reproduce("li2015", tmp_path / "nowhere")


def test_a_missing_extra_is_named_before_the_run(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    assert "[research]" in cli("reproduce", "li2015", "-o", tmp_path).stderr
