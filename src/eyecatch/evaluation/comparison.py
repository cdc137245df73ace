"""Paired comparison of an evaluation's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

from eyecatch._shared.types import Floats
from eyecatch.errors import require_extra
from eyecatch.evaluation.bootstrap import CONFIDENCE, Score
from eyecatch.evaluation.export import EvaluationResult, escape_latex, format_latex_table
from eyecatch.evaluation.metric_registry import METRIC_SPECS


class Difference(NamedTuple):
    """The score of row ``first`` minus that of row ``second``, on the same images.

    Attributes
    ----------
    value, low, high
        The difference and its 95% paired bootstrap interval, which is not corrected.
    p_value
        Of a two-sided paired t-test over images.
    corrected_p_value
        By Holm's method, over all differences of the `Comparison`.
    """

    first: str
    second: str
    metric: str
    image_count: int
    value: float
    low: float
    high: float
    p_value: float
    corrected_p_value: float


@dataclass(frozen=True, repr=False)
class Comparison(EvaluationResult):
    """The result of `Evaluation.compare_models`. Printing it shows the table.

    Iterating yields each `Difference`. ``comparison[first, second, metric]`` selects one, as does
    ``comparison[metric]`` if there is one pair of rows.

    Examples
    --------
    >>> import eyecatch
    >>> evaluation = eyecatch.evaluate("dataset", ["sr", "sig"], metrics=["auc", "nss"])
    >>> comparison = evaluation.compare_models("sr", "sig")
    >>> [difference.metric for difference in comparison]
    ['auc', 'nss']
    >>> comparison["nss"] == comparison["sr", "sig", "nss"]
    True
    """

    differences: tuple[Difference, ...]
    inputs: tuple[Path, ...] = ()
    notes: Sequence[str] = ()
    failures: Sequence[str] = ()

    def __iter__(self) -> Iterator[Difference]:
        return iter(self.differences)

    def __len__(self) -> int:
        return len(self.differences)

    def __getitem__(self, key: str | tuple[str, str, str]) -> Difference:
        matches = [item for item in self if key in (item.metric, item[:3])]
        if len(matches) != 1:
            raise KeyError(
                f"{key!r} matches {len(matches)} differences; use (first, second, metric)"
            )
        return matches[0]

    def table(self) -> str:
        """Format the differences as plain text."""
        rows = [
            [f"{d.first} - {d.second}", METRIC_SPECS[d.metric].label, *_format_numbers(d)]
            for d in self
        ]
        headers = ["", "metric", "difference", "interval", "p", "corrected p"]
        body = tabulate(
            rows, headers, disable_numparse=True, stralign="right", colalign=["left", "left"]
        )
        return f"{self._describe_method()}\n\n{body}"

    def to_latex(self) -> str:
        """Format the differences as a LaTeX ``tabular``."""
        rows = [
            [
                *map(escape_latex, (d.first, d.second, METRIC_SPECS[d.metric].label)),
                *(f"${text}$" for text in _format_numbers(d)),
            ]
            for d in self
        ]
        headers = [
            "A",
            "B",
            "Metric",
            "A $-$ B",
            f"{100 * CONFIDENCE:.0f}\\% CI",
            "$p$",
            "Holm $p$",
        ]
        return format_latex_table(self._describe_method(), headers, rows, text_column_count=3)

    def _describe_method(self) -> str:
        return (
            f"Paired differences with {CONFIDENCE:.0%} bootstrap intervals; "
            f"t-tests over images, corrected by Holm's method for {len(self)} tests"
        )

    def _build_document(self) -> dict[str, Any]:
        return {"comparisons": [difference._asdict() for difference in self]}

    def _iterate_csv_rows(self) -> Iterator[Sequence[Any]]:
        yield Difference._fields
        yield from self


def compute_p_value(first: Floats, second: Floats, score: Score) -> float:
    """Run a two-sided t-test on the jackknife pseudo-values of the difference of two scores.

    ``first`` and ``second`` hold the statistics of the same images. For a score that is a mean over
    images, the pseudo-values are the per-image differences, and this is the paired t-test.
    """
    with require_extra("research"):
        from scipy.stats import t

    count = len(first)
    first_scores, second_scores = (
        score((s.sum(axis=0) - s) / (count - 1)) for s in (first, second)
    )
    difference = float(score(first.mean(axis=0)) - score(second.mean(axis=0)))
    pseudo_values = count * difference - (count - 1) * (first_scores - second_scores)
    mean, standard_error = abs(pseudo_values.mean()), pseudo_values.std(ddof=1) / np.sqrt(count)
    return float(2 * t.sf(mean / standard_error, count - 1) if standard_error else mean == 0)


def correct_p_values(p_values: Sequence[float]) -> list[float]:
    """Apply Holm's step-down correction."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [min(float(value), 1.0) for value in corrected[np.argsort(order)]]


def _format_numbers(difference: Difference) -> list[str]:
    p_values = (difference.p_value, difference.corrected_p_value)
    return [
        f"{difference.value:+.3f}",
        f"[{difference.low:+.3f}, {difference.high:+.3f}]",
        *("<0.001" if p_value < 0.001 else f"{p_value:.3f}" for p_value in p_values),
    ]
