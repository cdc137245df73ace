"""Run benchmark suites, print their tables, and write them into the docs."""

import compileall
import fcntl
import os
import re
import subprocess
import sys
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import click

HERE = Path(__file__).parent
FINAL_SUITES = ["reference", "gallery"]  # The gallery draws from the other suites' results.
SUITES = {
    path.stem: ".".join(path.relative_to(HERE.parent).with_suffix("").parts)
    for pattern in ("*_scores", "*_speed", *FINAL_SUITES)
    for path in sorted(HERE.rglob(f"{pattern}.py"))
}


def write_into_docs(key: str, text: str) -> None:
    block = re.compile(f"(<!-- figures:{re.escape(key)} -->\n).*?(<!-- /figures -->)", re.DOTALL)
    pages = [HERE.parent / "README.md", *HERE.parent.glob("docs/*.md")]
    matching_pages = [page for page in pages if block.search(page.read_text("utf-8"))]
    if not matching_pages:
        print(f"no page has a figure block named {key!r}", file=sys.stderr)
    for page in matching_pages:
        filled = block.sub(lambda m: f"{m[1]}{text.strip()}\n{m[2]}", page.read_text("utf-8"))
        page.write_text(filled, "utf-8")


def run_suites(suites: Collection[str], options: list) -> list[str]:
    """Run the accuracy suites one per core, then the others alone. Return those that failed."""

    def run_suite(suite: str) -> bool:
        # A process each, or a suite's times would depend on the heap that others left behind.
        environment = os.environ | ({"OMP_NUM_THREADS": "1"} if suite in accuracy_suites else {})
        command, start = [sys.executable, "-m", "benchmarks", suite, *options], time.monotonic()
        exit_code = subprocess.run(command, env=environment).returncode
        print(
            f"\n{suite}: exit code {exit_code} after {time.monotonic() - start:.0f} s", flush=True
        )
        return exit_code == 0

    accuracy_suites = [suite for suite in suites if suite.endswith("_scores")]
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        results = dict(zip(accuracy_suites, pool.map(run_suite, accuracy_suites), strict=True))
    results |= {suite: run_suite(suite) for suite in suites if suite not in results}
    return [suite for suite, has_passed in results.items() if not has_passed]


@click.command()
@click.argument("suites", nargs=-1)
@click.option(
    "--data",
    required=True,
    envvar="EYECATCH_DATA",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The directory of data sets.",
)
@click.option("--write", is_flag=True, help="Put the tables into the docs.")
def main(suites: tuple[str, ...], data: Path, write: bool) -> None:
    """Run SUITES (module names below benchmarks/), or all of them."""
    if unknown := set(suites) - set(SUITES):
        raise click.BadParameter(f"{min(unknown)}; choose from: {', '.join(SUITES)}")
    if len(suites) != 1:
        if failed_suites := run_suites(suites or SUITES, ["--data", data, *["--write"] * write]):
            raise click.ClickException(f"these suites failed: {', '.join(failed_suites)}")
        return
    compileall.compile_dir(HERE.parent / "src", quiet=1)  # As installing it would.
    for key, text in import_module(SUITES[suites[0]]).run(data).items():
        print(f"\n## {key}\n\n{text}", flush=True)
        if write:
            with Path(__file__).open() as lock:  # Concurrent suites write to the same pages.
                fcntl.flock(lock, fcntl.LOCK_EX)
                write_into_docs(key, text)


if __name__ == "__main__":
    main()
