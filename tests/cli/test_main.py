import subprocess
import sys

import pytest

import eyecatch


def test_help_loads_no_numeric_library():
    command = [sys.executable, "-X", "importtime", "-m", "eyecatch", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "reproduce" in result.stdout
    assert not [name for name in ("numpy", "PIL", "onnx") if name in result.stderr]


def test_version_and_models(cli):
    assert eyecatch.__version__ in cli("--version").stdout
    names = [line.split()[0] for line in cli("models").stdout.splitlines()[2:]]
    assert names == [info.name for info in eyecatch.models()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("map a.jpg -o one --output two", "--output / -o was given 2 times"),
        ("crop a.jpg -a 1:1 --json --zoom 2 --zoom=3", "--zoom was given 2 times"),
        ("video a.mp4 -o b.mp4 --motion --no-motion", "--no-motion was given 2 times"),
        ("serve --port 1 --port 2", "--port was given 2 times"),
        ("map --overlay a.jpg -oone --overlay", "--overlay was given 2 times"),
        ("map a.jpg -o one --overlai", "No such option"),
        ("train sr . -o w.npz", "li2015"),
    ],
)
def test_repeated_or_unknown_options_are_usage_errors(
    cli, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == []
