"""The result of an evaluation, and its table and ROC plot."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from eyecatch._shared.types import Floats, PathLike
from eyecatch.datasets import Dataset
from eyecatch.errors import InputError, require_extra
from eyecatch.evaluation.bootstrap import CONFIDENCE, Estimate, estimate_difference, estimate_score
from eyecatch.evaluation.comparison import Comparison, Difference, compute_p_value, correct_p_values
from eyecatch.evaluation.export import EvaluationResult
from eyecatch.evaluation.metric_registry import METRIC_SPECS, select_metrics
from eyecatch.io.outputs import check_suffix, open_output
from eyecatch.metrics import Curve

_LINE_STYLES = ("-", "--", "-.")
_COLOR_COUNT = 10


@dataclass
class ModelScores:
    """The results of one model, map directory or reference: ``row["nss"]`` is a score.

    Attributes
    ----------
    scores
        An `Estimate` by metric. A metric that is defined on no image is absent.
    per_image
        The score by metric, then by image name.
    curves
        The mean ROC curve of each metric that has one.
    milliseconds
        The median time from an image file to its full-size map; None for precomputed maps.
    trained_on
        How many of the scored images are in the model's training data.
    """

    name: str
    is_reference: bool = False
    milliseconds: float | None = None
    trained_on: int = 0
    scores: dict[str, Estimate] = field(default_factory=dict)
    per_image: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)
    curves: dict[str, Curve] = field(default_factory=dict, repr=False)
    _statistics: dict[str, dict[str, Floats]] = field(default_factory=dict, repr=False)

    def __getitem__(self, metric: str) -> float:
        return self.scores[metric].value

    def _add_statistics(self, image: str, statistics: Mapping[str, Any]) -> None:
        for key, vector in statistics.items():
            if vector is not None:
                self._statistics.setdefault(key, {})[image] = np.array(vector, float, ndmin=1)

    def _compute_scores(self, keys: Sequence[str], seed: int) -> None:
        for key in filter(self._statistics.__contains__, keys):
            spec, by_image = METRIC_SPECS[key], self._statistics[key]
            vectors = np.array(list(by_image.values()))
            self.scores[key] = estimate_score(vectors, spec.score, seed)
            self.per_image[key] = dict(zip(by_image, spec.score(vectors).tolist(), strict=True))
            if spec.curve:
                self.curves[key] = spec.curve(vectors.mean(axis=0))

    def estimate_difference(self, other: ModelScores, metric: str, seed: int = 0) -> Estimate:
        """Return this row's score minus ``other``'s on their common images, with its interval."""
        first, second = self._pair_statistics(other, metric)
        if not len(first):
            raise InputError(f"{self.name!r} and {other.name!r} have {metric!r} on no common image")
        return estimate_difference(first, second, METRIC_SPECS[metric].score, seed)

    def _pair_statistics(self, other: ModelScores, metric: str) -> tuple[Floats, Floats]:
        first, second = (row._statistics.get(metric, {}) for row in (self, other))
        images = [image for image in first if image in second]
        return np.array([first[i] for i in images]), np.array([second[i] for i in images])


@dataclass(frozen=True, repr=False)
class Evaluation(EvaluationResult):
    """Scores by row and metric, as `evaluate` returns them. Printing it shows the table.

    Attributes
    ----------
    rows
        The `ModelScores` by name. ``evaluation[name]`` is ``evaluation.rows[name]``.
    images
        The names of the images that were scored, the same for every row.
    notes
        Caveats about the scores.
    failures
        An error message for each image that could not be scored.
    inputs
        Every file that was read. Saving never overwrites one.
    baselines
        The fitted parameters of information gain's center bias and gold standard, if used.
    comparison
        Paired differences that the table, the JSON and the LaTeX include, as with ``--compare``.

    Examples
    --------
    >>> import eyecatch
    >>> evaluation = eyecatch.evaluate("dataset", "sr", metrics=["auc", "nss"])
    >>> value, low, high = evaluation["sr"].scores["auc"]
    >>> low <= value <= high
    True
    >>> evaluation.save_json("scores.json")
    """

    dataset: Dataset
    metrics: tuple[str, ...]
    rows: dict[str, ModelScores]
    images: tuple[str, ...]
    notes: list[str]
    failures: tuple[str, ...]
    settings: dict[str, float]
    inputs: tuple[Path, ...]
    baselines: dict[str, dict[str, float]] = field(default_factory=dict)
    comparison: Comparison | None = None

    def __getitem__(self, name: str) -> ModelScores:
        return self.rows[name]

    def compare_models(self, *names: str, metrics: str | Iterable[str] | None = None) -> Comparison:
        """Compute paired differences between rows, with intervals and p-values.

        Needs the ``research`` extra.

        Parameters
        ----------
        *names
            Two rows or more; each pair of them is compared. By default, all but the references.
        metrics
            By default all of this evaluation's. Naming fewer reduces the correction.

        Returns
        -------
        Comparison
            A `Difference` for each pair and each metric that both rows have on two images or more.

        Raises
        ------
        InputError
            If a row or a metric is not in this evaluation, or there is nothing to compare.

        Examples
        --------
        >>> import eyecatch
        >>> evaluation = eyecatch.evaluate("dataset", ["sr", "sig"], metrics=["auc", "nss"])
        >>> difference = evaluation.compare_models("sr", "centre prior")["nss"]
        >>> difference.low > 0 and difference.corrected_p_value < 0.05
        True
        """
        names = names or tuple(name for name, row in self.rows.items() if not row.is_reference)
        return self.compare_pairs(list_pairs(names, self.rows), metrics)

    def compare_pairs(
        self, pairs: Iterable[tuple[str, str]], metrics: str | Iterable[str] | None = None
    ) -> Comparison:
        """Return `compare_models` for ``pairs`` only, such as one row against each other row."""
        keys = self.metrics if metrics in (None, "all") else select_metrics(metrics, self.dataset)
        if missing := set(keys) - set(self.metrics):
            raise InputError(
                f"{min(missing)} was not scored; choose from: {', '.join(self.metrics)}"
            )
        unique_pairs: dict[frozenset[str], tuple[str, str]] = {}
        for pair in pairs:
            unique_pairs.setdefault(frozenset(pair), *list_pairs(pair, self.rows))
        differences, seed = [], int(self.settings["seed"])
        for (first, second), key in product(unique_pairs.values(), keys):
            statistics = self[first]._pair_statistics(self[second], key)
            if (image_count := len(statistics[0])) >= 2:
                interval = estimate_difference(*statistics, METRIC_SPECS[key].score, seed)
                p_value = compute_p_value(*statistics, METRIC_SPECS[key].score)
                differences.append(
                    Difference(first, second, key, image_count, *interval, p_value, 1)
                )
        if not differences:
            raise InputError("a comparison needs a metric that both rows have on at least 2 images")
        corrected = zip(
            differences, correct_p_values([d.p_value for d in differences]), strict=True
        )
        return Comparison(tuple(d._replace(corrected_p_value=p) for d, p in corrected), self.inputs)

    def to_latex(self) -> str:
        """Format the scores, and any ``comparison``, as a LaTeX ``tabular`` each."""
        return super().to_latex() + (
            f"\n\n\\bigskip\n{self.comparison.to_latex()}" if self.comparison else ""
        )

    def table(self) -> str:
        """Format the scores above their intervals, followed by each metric's convention."""
        cells = [
            [
                row.name + " (trained on these)" * bool(row.trained_on),
                *(_format_estimate(row.scores.get(key)) for key in self.metrics),
                "-" if row.milliseconds is None else f"{row.milliseconds:.1f}",
            ]
            for row in self.rows.values()
        ]
        legend = [[METRIC_SPECS[key].label, METRIC_SPECS[key].convention] for key in self.metrics]
        legend.append(["ms", "median time from a file to its full-size map"])
        headers = ["", *(label for label, _ in legend)]
        title = f"{self.dataset.name}: {len(self.images)} images"
        title += "".join(f", {key} {value:g}" for key, value in self.settings.items() if value)
        title += f"; means over images, with {CONFIDENCE:.0%} bootstrap intervals"
        body = tabulate(cells, headers, disable_numparse=True, stralign="right", colalign=["left"])
        parts = [title, body, tabulate(legend, tablefmt="plain")]
        return "\n\n".join(parts + ([self.comparison.table()] if self.comparison else []))

    def _build_document(self) -> dict[str, Any]:
        return {
            "dataset": self.dataset.name,
            "images": len(self.images),
            **self.settings,
            "metrics": {key: METRIC_SPECS[key].convention for key in self.metrics},
            "models": {
                row.name: {
                    "reference": row.is_reference,
                    "trained_on": row.trained_on,
                    "ms_per_image": row.milliseconds,
                    "scores": {key: score.value for key, score in row.scores.items()},
                    "intervals": {key: [s.low, s.high] for key, s in row.scores.items()},
                    "per_image": row.per_image,
                }
                for row in self.rows.values()
            },
            **({"baselines": self.baselines} if self.baselines else {}),
            **(self.comparison._build_document() if self.comparison else {}),
            "omitted": asdict(self.dataset.omissions),
        }

    def _iterate_csv_rows(self) -> Iterator[Sequence[Any]]:
        yield ["model", "image", *self.metrics]
        for row in self.rows.values():
            columns = [row.per_image.get(key, {}) for key in self.metrics]
            yield from ([row.name, name, *(c.get(name) for c in columns)] for name in self.images)

    def save_roc(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Plot the ROC curves, with a panel per metric. Needs the ``research`` extra.

        Parameters
        ----------
        path
            A ``.png``, ``.pdf``, ``.svg`` or ``.jpg`` file.
        overwrite
            Whether to replace a file that eyecatch did not write.

        Raises
        ------
        InputError
            If no metric of this evaluation has a ROC curve.
        OutputError
            If ``path`` has another suffix, is one of ``inputs`` or may not be replaced.
        """
        keys = list(dict.fromkeys(key for row in self.rows.values() for key in row.curves))
        check_roc_output(path, keys)
        from matplotlib.figure import Figure

        figure = Figure(figsize=(4.6 * len(keys), 4.9), layout="constrained")
        figure.suptitle(self.dataset.name, parse_math=False)
        for key, axes in zip(keys, figure.subplots(1, len(keys), squeeze=False)[0], strict=True):
            rows = {f"{r.name}  {r[key]:.3f}": r for r in self.rows.values() if key in r.curves}
            curves = {label: row.curves[key] for label, row in rows.items()}
            dotted = [label for label, row in rows.items() if row.is_reference]
            draw_roc(axes, METRIC_SPECS[key].label, curves, dotted)
        with open_output(path, self.inputs, overwrite=overwrite) as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in a non-Latin script.
            figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)


def list_pairs(names: Sequence[str], row_names: Collection[str]) -> list[tuple[str, str]]:
    """Return each pair of ``names``, which must be at least two distinct ``row_names``."""
    for name in names:
        if name not in row_names:
            raise InputError(f"no row is named {name!r}; choose from: {', '.join(row_names)}")
    if len(set(names)) < 2:
        raise InputError(f"a comparison needs two different rows of: {', '.join(row_names)}")
    return list(combinations(dict.fromkeys(names), 2))


def check_roc_output(path: PathLike, keys: Collection[str]) -> None:
    """Raise unless the metrics ``keys`` can be plotted in the format of ``path``."""
    check_suffix(path, (".png", ".pdf", ".svg", ".jpg", ".jpeg"))
    if not any(METRIC_SPECS[key].curve for key in keys):
        valid_names = ", ".join(key for key, spec in METRIC_SPECS.items() if spec.curve)
        raise InputError(f"a ROC plot needs one of these metrics: {valid_names}")
    with require_extra("research"):
        import matplotlib  # noqa: F401


def draw_roc(
    axes: Any, title: str, curves: Mapping[str, Curve], dotted: Collection[str] = ()
) -> None:
    """Draw a labeled line for each of ``curves`` on Matplotlib ``axes``."""
    axes.plot([0, 1], [0, 1], color="0.85", linewidth=1)
    lines = []
    for index, (label, curve) in enumerate(curves.items()):
        style = ":" if label in dotted else _LINE_STYLES[index // _COLOR_COUNT % len(_LINE_STYLES)]
        lines += axes.plot(*curve, style, color=f"C{index}")
    legend = axes.legend(lines, list(curves), loc="lower right", fontsize="small", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.set(title=title, xlim=(0, 1), ylim=(0, 1), aspect="equal")
    axes.set(xlabel="false positive rate", ylabel="true positive rate")


def _format_estimate(score: Estimate | None) -> str:
    return "-" if score is None else f"{score.value:.3f}\n{score.low:.2f}..{score.high:.2f}"
