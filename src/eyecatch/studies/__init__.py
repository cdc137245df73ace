"""Every experiment of the two papers, with the measured values beside the published ones."""

import time
from importlib import import_module
from itertools import chain
from pathlib import Path

from eyecatch._shared.progress import track_progress
from eyecatch._shared.types import PathLike
from eyecatch.errors import InputError, require_extra
from eyecatch.io.files import check_writable
from eyecatch.io.outputs import check_outputs, write_output
from eyecatch.studies.data import StudyDatasets, find_datasets
from eyecatch.studies.export import format_html, format_json
from eyecatch.studies.records import Experiment, Report, Section

__all__ = ["PAPERS", "Report", "reproduce"]
PAPERS = ("li2015", "miao2014")
_FORMATTERS = {".html": format_html, ".json": format_json}


def reproduce(
    paper: str,
    data: PathLike | None = None,
    output: PathLike | None = None,
    *,
    overwrite: bool = False,
) -> Report:
    """Run the experiments of a paper.

    Parameters
    ----------
    paper : {"li2015", "miao2014"}
        The paper.
    data : path, optional
        The directory that holds the data sets. Experiments whose set is missing are skipped.
    output : path, optional
        A directory to write ``<paper>.html`` and ``<paper>.json`` into.
    overwrite : bool, default False
        Accepted as by every function that writes. Reports of these two formats are always replaced.

    Returns
    -------
    Report
        The ``claims`` and their verdicts, the ``tables``, and ``missing`` sets or ``failures``.

    Raises
    ------
    eyecatch.errors.InputError
        If ``paper`` is unknown, or ``data`` cannot be read.
    eyecatch.errors.OutputError
        If ``output`` cannot be written. This is checked before the experiments run.
    eyecatch.errors.MissingExtraError
        If the ``research`` extra is not installed.

    Examples
    --------
    >>> from eyecatch.studies import reproduce
    >>> reproduce("li2015").claims[0].verdict
    'reproduced'
    """
    if paper not in PAPERS:
        raise InputError(f"unknown paper {paper!r}; choose from: {', '.join(PAPERS)}")
    with require_extra("research"):  # Fail before the experiments run.
        import matplotlib  # noqa: F401
        import sklearn  # noqa: F401
    paths = [] if output is None else [Path(output, paper + suffix) for suffix in _FORMATTERS]
    check_outputs(paths, overwrite=overwrite)
    for path in paths:
        check_writable(path)
    report = _run_study(paper, data)
    for path in paths:
        write_output(path, _FORMATTERS[path.suffix](report), overwrite=overwrite)
    return report


def _run_study(paper: str, data: PathLike | None) -> Report:
    start = time.perf_counter()
    study = import_module(f"{__name__}.{paper}")
    names = dict.fromkeys(chain(*(experiment.dataset_names for experiment in study.EXPERIMENTS)))
    datasets = find_datasets(None if data is None else Path(data), names)
    sections = [_run_experiment(e, datasets) for e in track_progress(study.EXPERIMENTS, paper)]
    notes = [*datasets.notes, *study.DIFFERENCES]
    missing = list(datasets.missing.values())
    return Report(paper, sections, notes, missing, datasets.failures, time.perf_counter() - start)


def _run_experiment(experiment: Experiment, datasets: StudyDatasets) -> Section:
    for name in experiment.dataset_names:
        if name in datasets.missing:
            return Section(experiment.title, skipped=datasets.missing[name])
    try:
        parts = experiment.run(*(datasets.by_name[name] for name in experiment.dataset_names))
        return Section(experiment.title, list(parts))
    except InputError as error:
        datasets.failures.append(f"{experiment.title}: {error}")
        return Section(experiment.title, skipped=str(error))
