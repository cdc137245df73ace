import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from eyecatch.errors import InputError, OutputError

pytest.importorskip("ray")
parquet = pytest.importorskip("pyarrow.parquet")
HERE = Path(__file__).parent


def read_outputs(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and "journal" not in path.name)
    return {path.relative_to(directory): path.read_bytes() for path in files}


@pytest.mark.skipif(os.name != "posix", reason="Ray runs several nodes only there")
def test_two_nodes_give_the_local_results_though_a_worker_is_killed(cli, scene, tmp_path):
    photos = tmp_path / "photos"
    (photos / "trip").mkdir(parents=True)
    names = ["a.jpg", "a.png", *(f"trip/{number}.jpg" for number in range(38))]
    for seed, name in enumerate(names):
        scene((60 + seed, 50), (0.2 + seed / 70, 0.5), seed).save(photos / name)
    for name in ("broken.jpg", ".hidden.jpg", "notes.txt"):
        (photos / name).write_text("text")
    scene((7, 7)).save(photos / "poison.jpg")
    command = [sys.executable, HERE / "cluster_scenario.py", tmp_path]
    env = {**os.environ, "PYTHONPATH": str(HERE.parent)}
    process = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
    assert process.returncode == 0, process.stderr[-4000:]
    assert (tmp_path / "killed").exists()
    assert len(list((tmp_path / "nodes").iterdir())) == 2

    first, second, third = json.loads((tmp_path / "refusals.json").read_text())
    assert first == second
    assert (["1.png: this file exists" in error for error in first[0]], first[1]) == ([True], True)
    assert third == [[], False]

    cli("map", photos, "-m", "sr", "-o", tmp_path / "local maps")
    cli("crop", photos, "-m", "sr", "-s", "32x18", "-s", "9x16", "-o", tmp_path / "local crops")
    for kind, rows in json.loads((tmp_path / "rows.json").read_text()).items():
        assert read_outputs(tmp_path / kind) == read_outputs(tmp_path / f"local {kind}")
        assert {tmp_path / row["output"] for row in rows if not row["error"]} == {
            tmp_path / kind / name for name in read_outputs(tmp_path / kind)
        }
        errors = {Path(row["path"]).stem: row["error"] for row in rows if row["error"]}
        assert "broken.jpg: not an image" in errors.pop("broken")
        assert ["crashed" in error for error in errors.values()] == [True] * (kind == "maps")

    lines = cli("crop", photos, "-m", "sr", "-a", "9:16", "--json").stdout.splitlines()
    local = {row["path"]: [*row["box"], row["kept"]] for row in map(json.loads, lines)}
    rows = parquet.read_table(tmp_path / "boxes").to_pylist()
    columns = ("x", "y", "width", "height", "kept")
    assert {row["path"]: [*map(row.get, columns)] for row in rows if not row["error"]} == local
    assert len(rows) == len(names) + 1


def test_cluster_functions_raise_on_invalid_arguments_before_ray_init(tmp_path):
    from eyecatch import cluster

    with pytest.raises(OutputError, match="contains an input or is inside one"):
        cluster.write_maps(tmp_path, tmp_path / "maps")
    with pytest.raises(OutputError, match="contains an input or is inside one"):
        cluster.write_maps(Path.cwd(), "")
    for aspects in ("9:16", 1.5, 1):
        with pytest.raises(InputError, match="a list of sizes"):
            cluster.find_boxes(tmp_path, aspects)
    with pytest.raises(InputError, match="nowhere://photos"):
        cluster.find_boxes("nowhere://photos", ["9:16"])
    with pytest.raises(InputError, match=r"ray\.init"):
        cluster.find_boxes(tmp_path, ["9:16"])
