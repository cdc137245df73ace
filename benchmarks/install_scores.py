"""The installed size of the core, beside OpenCV's. Needs a package index."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import format_table

INSTALLS = {
    "eyecatch, with all that it needs": str(Path(__file__).parents[1]),
    "opencv-contrib-python-headless, with NumPy": "opencv-contrib-python-headless",
}


def run(_data: Path) -> dict[str, str]:
    rows = []
    for name, requirement in INSTALLS.items():
        with TemporaryDirectory() as directory:
            command = ["uv", "pip", "install", "--compile-bytecode", "--python", sys.executable]
            command += ["--target", directory, requirement]
            subprocess.run(command, check=True, capture_output=True)
            size = sum(path.stat().st_size for path in Path(directory).rglob("*") if path.is_file())
        rows.append([name, f"{size / 2**20:.0f}"])
    return {"install-size": format_table(["install", "MB, with bytecode"], rows)}
