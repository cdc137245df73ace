"""``eyecatch evaluate``."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eyecatch.cli.options import (
    EXISTING_DIRECTORY,
    FILE,
    content_type_option,
    overwrite_option,
    parse_comma_list,
    parse_model_list,
    resolve_models,
)
from eyecatch.errors import InputError, require_extra
from eyecatch.zoo.catalog import DEFAULT_MODEL

if TYPE_CHECKING:
    from eyecatch.datasets import Dataset
    from eyecatch.evaluation import Evaluation
    from eyecatch.video import VideoEvaluation

_COLUMNS = ("image", "x", "y", "subject", "video", "start_ms", "duration_ms")
_SAVE_METHODS = {".json": "save_json", ".csv": "save_csv", ".tex": "save_latex"}
_IMAGE_ONLY_OPTIONS = (
    *("maps", "map_scale", "sigma", "screen", "scaling", "skip_first_fixation"),
    *("max_fixations", "time_window", "scanpath_length", "compare", "roc"),
)


def _parse_columns(
    _ctx: click.Context, _param: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str]:
    pairs = [pair.partition("=") for text in texts for pair in re.split(r",(?=\s*\w+\s*=)", text)]
    for name, _, heading in pairs:
        if name.strip().lower() not in _COLUMNS or not heading.strip():
            raise click.BadParameter(f"expected NAME=HEADING, NAME among {', '.join(_COLUMNS)}")
    return {name.strip().lower(): heading.strip() for name, _, heading in pairs}


def _parse_map_scales(_ctx: click.Context, _param: click.Parameter, texts: tuple[str, ...]) -> Any:
    scales: dict[str, str] = {}
    for name, _, scale in (text.rpartition("=") for text in texts):
        if scale not in ("auto", "linear", "log") or name in scales or (texts[1:] and not name):
            raise click.BadParameter("expected auto, linear or log: once, or once per ROW=SCALE")
        scales[name] = scale
    return scales.get("", scales)


def _parse_time_window(
    _ctx: click.Context, _param: click.Parameter, text: str | None
) -> tuple[float, float] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*)-(\d+\.?\d*)", text.strip())
    if not match or float(match[1]) >= float(match[2]):
        raise click.BadParameter("expected START-END in milliseconds, such as 0-3000")
    return float(match[1]), float(match[2])


@click.command()
@click.argument("dataset", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--models",
    "--model",
    "-m",
    multiple=True,
    callback=parse_model_list,
    metavar="A,B",
    help="Names from `eyecatch models`, weights files, module:function, or `all`.",
)
@content_type_option
@click.option(
    "--maps",
    multiple=True,
    type=EXISTING_DIRECTORY,
    help="A directory of precomputed maps, named like the images. Repeatable.",
)
@click.option(
    "--map-scale",
    multiple=True,
    callback=_parse_map_scales,
    metavar="[ROW=]auto|linear|log",
    help="Whether functions and --maps give linear maps or log densities. Repeatable by row.",
)
@click.option(
    "--metrics",
    callback=parse_comma_list,
    metavar="A,B",
    help="Such as auc,sauc,nss, or `all`; an unknown name lists them.",
)
@click.option(
    "--compare",
    multiple=True,
    metavar="A,B",
    help="Test paired differences among these rows, of one row from each other model, or among "
    "`all` models. Repeatable.",
)
@click.option(
    "--scanpath-length",
    default=5,
    show_default=True,
    type=click.IntRange(1, 1000),
    help="How many of each viewer's first fixations the scanpath metrics compare.",
)
@click.option("--blur", default=0.0, help="Blur every map, by this fraction of the longer side.")
@click.option(
    "--center", default=0.0, help="Weight every map by a centered Gaussian of this relative sigma."
)
@click.option(
    "--columns",
    "--column",
    multiple=True,
    callback=_parse_columns,
    metavar="NAME=HEADING,...",
    help=f"The fixation table's own headings for {', '.join(_COLUMNS)}.",
)
@click.option(
    "--sigma",
    type=click.FloatRange(0, min_open=True),
    help="The blur that turns fixations into a density, in pixels.",
)
@click.option(
    "--screen",
    metavar="WxH",
    help="The positions are on a screen of this size in pixels, with the image at its center.",
)
@click.option(
    "--scaling",
    type=click.Choice(["none", "fit", "stretch"]),
    help="How the image was scaled to that screen.  [default: dataset.json's, or none]",
)
@click.option("--skip-first-fixation", is_flag=True, help="Exclude each viewer's first fixation.")
@click.option(
    "--max-fixations", type=click.IntRange(1), help="Keep each viewer's first fixations only."
)
@click.option(
    "--time-window",
    callback=_parse_time_window,
    metavar="START-END",
    help="Keep the fixations that begin in this interval, in milliseconds after the image's onset.",
)
@click.option(
    "--clips", callback=parse_comma_list, metavar="A,B", help="In a video set, score only these."
)
@click.option(
    "--references/--no-references",
    default=True,
    help="Add rows for the center prior and the other viewers (the default), or not.",
)
@click.option("--seed", default=0, type=click.IntRange(0), help="For sampling and the bootstrap.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the table.")
@click.option("--output", "-o", type=FILE, help="Also write a .json, .csv or .tex file.")
@click.option("--csv", type=FILE, help="Write each image's scores to a .csv file.")
@click.option("--roc", type=FILE, help="Draw ROC curves (.png, .pdf or .svg).")
@overwrite_option
def run_evaluate(dataset: Path, **options: Any) -> None:
    """Score models against eye-tracking data or object masks.

    DATASET is a directory of images with fixations, densities or masks, a fixation table beside its
    images, or a directory of clips with fixations.
    """
    from eyecatch.datasets.video import is_video_dataset
    from eyecatch.io.outputs import check_suffix

    output, csv, roc, overwrite = (options[key] for key in ("output", "csv", "roc", "overwrite"))
    for path, suffixes in ((output, list(_SAVE_METHODS)), (csv, [".csv"])):
        if path:
            check_suffix(path, suffixes)
    result: Any = (_evaluate_clips if is_video_dataset(dataset) else _evaluate_images)(
        dataset, options
    )
    click.echo(result.to_json() if options["as_json"] else result.table())
    for message in (*result.notes, *result.failures):
        click.echo(message, err=True)
    for path in filter(None, (output, csv)):
        getattr(result, _SAVE_METHODS[path.suffix.lower()])(path, overwrite=overwrite)
    if roc:
        result.save_roc(roc, overwrite=overwrite)
    if result.failures:
        raise click.exceptions.Exit(1)


def _evaluate_clips(directory: Path, options: dict[str, Any]) -> VideoEvaluation:
    from eyecatch.evaluation.prediction_sources import adjust_model
    from eyecatch.video import evaluate_video

    context = click.get_current_context()
    for key in _IMAGE_ONLY_OPTIONS:
        if context.get_parameter_source(key) != click.core.ParameterSource.DEFAULT:
            raise click.UsageError(f"a video set takes no --{key.replace('_', '-')}")
    if set(map(str.lower, options["metrics"])) - {"all", "nss", "auc"}:
        raise click.UsageError("a video set takes no --metrics other than nss and auc")
    _check_outputs(options, list(directory.glob("fixations.csv", case_sensitive=False)))
    names = options["models"] or [DEFAULT_MODEL]
    models = {
        name: adjust_model(model, options["blur"], options["center"])
        for name, model in zip(names, resolve_models(names, options["content_type"]), strict=True)
    }
    arguments = {key: options[key] for key in ("columns", "references")}
    return evaluate_video(directory, models, clips=options["clips"] or None, **arguments)


def _evaluate_images(path: Path, options: dict[str, Any]) -> Evaluation:
    from eyecatch.evaluation import REFERENCE_ROWS, evaluate
    from eyecatch.evaluation.metric_registry import UnknownMetricError, select_metrics
    from eyecatch.evaluation.prediction_sources import build_sources
    from eyecatch.evaluation.results import check_roc_output

    if options["clips"]:
        raise click.UsageError(f"--clips is for a video set, and {path} has no videos/")
    dataset, models = _load_filtered_dataset(path, options), _resolve_rows(options)
    try:
        keys = select_metrics(options["metrics"], dataset)
    except UnknownMetricError as error:
        raise click.BadParameter(str(error), param_hint="--metrics") from error
    if options["roc"]:
        check_roc_output(options["roc"], keys)
    sources = build_sources(models, options["maps"], dataset)
    _check_outputs(options, [*dataset.files, *(f for s in sources.values() for f in s.files)])
    reference_rows = list(REFERENCE_ROWS) if options["references"] else []
    pairs = _parse_comparisons(options["compare"], list(sources), reference_rows)
    names = (
        "maps",
        "metrics",
        "map_scale",
        "scanpath_length",
        "blur",
        "center",
        "references",
        "seed",
    )
    result = evaluate(dataset, models, **{name: options[name] for name in names})
    return replace(result, comparison=result.compare_pairs(pairs)) if pairs else result


def _load_filtered_dataset(path: Path, options: dict[str, Any]) -> Dataset:
    from eyecatch.datasets import load_dataset

    dataset = load_dataset(
        path, **{key: options[key] for key in ("columns", "sigma", "screen", "scaling")}
    )
    filters = {
        "skip_first": options["skip_first_fixation"],
        "max_count": options["max_fixations"],
        "time_window_ms": options["time_window"],
    }
    return dataset.filter_fixations(**filters) if any(filters.values()) else dataset


def _resolve_rows(options: dict[str, Any]) -> dict[str, Any]:
    """Return each entry of ``--models``, loaded unless it is a directory, by its row's name."""
    from eyecatch.evaluation.prediction_sources import is_map_directory, make_unique_name
    from eyecatch.zoo.adjusted import get_model_label

    entries = options["models"] or ([] if options["maps"] else [DEFAULT_MODEL])
    names = [entry for entry in entries if not is_map_directory(entry)]
    models = dict(zip(names, resolve_models(names, options["content_type"]), strict=True))
    rows: dict[str, Any] = {}
    for entry in entries:
        rows[make_unique_name(get_model_label(entry), rows)] = models.get(entry, entry)
    return rows


def _check_outputs(options: dict[str, Any], inputs: list[Path]) -> None:
    from eyecatch.io.files import check_writable
    from eyecatch.io.outputs import check_outputs

    outputs = [options[key] for key in ("output", "csv", "roc")]
    check_outputs(outputs, [*inputs, *options["models"]], overwrite=options["overwrite"])
    for path in filter(None, outputs):
        check_writable(path)


def _parse_comparisons(
    texts: tuple[str, ...], model_rows: list[str], reference_rows: list[str]
) -> list[tuple[str, str]]:
    from eyecatch.evaluation.results import list_pairs

    pairs = []
    for text in texts:
        names = model_rows if text == "all" else [name.strip() for name in text.split(",")]
        other_rows = [row for row in model_rows if row != names[0]] if len(names) == 1 else []
        try:
            for group in [[names[0], row] for row in other_rows] or [names]:
                pairs += list_pairs(group, [*model_rows, *reference_rows])
        except InputError as error:
            raise click.BadParameter(str(error), param_hint="--compare") from error
        with require_extra("research"):
            import scipy  # noqa: F401
    return pairs
