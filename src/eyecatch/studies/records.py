"""An experiment's results, and the rules that turn measurements into verdicts."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self, get_args

from PIL import Image

from eyecatch.evaluation.bootstrap import Estimate

type Verdict = Literal["reproduced", "partly", "inconclusive", "not reproduced"]
type Subject = Literal["own model", "other models", "extra check"]
SUBJECT_TITLES: dict[Subject, str] = {
    "own model": "The paper's claims about its own model and analysis",
    "other models": "The paper's figures for other models",
    "extra check": "Extra checks that the paper does not make",
}
CLOSE_TOLERANCE = 0.03
NEAR_TOLERANCE = 0.05
_MIN_NEAR_SHARE = 0.8
_MIN_DISPLAY_SHARE = 0.9
_MAX_LISTED_VALUES = 3
RULES = (
    f"Values: reproduced if all are within {CLOSE_TOLERANCE} of the paper's, "
    f"partly if {_MIN_NEAR_SHARE:.0%} of them are within {NEAR_TOLERANCE}.",
    "Comparisons: one holds, or fails, only if its paired 95% bootstrap interval over images lies "
    "wholly on that side. Reproduced if all hold; else inconclusive if none fails; else partly if "
    "half hold.",
    f"Generated displays: reproduced if the claim holds in {_MIN_DISPLAY_SHARE:.0%} of them, "
    "partly if the 95% interval of that share is above half, inconclusive if it includes half.",
)


class Value(NamedTuple):
    """A measured number, with the published one and a 95% interval where they exist."""

    measured: float
    published: float | None = None
    interval: tuple[float, float] | None = None

    @classmethod
    def from_estimate(cls, estimate: Estimate, published: float | None = None) -> Self:
        return cls(estimate.value, published, (estimate.low, estimate.high))

    @property
    def gap(self) -> float | None:
        return None if self.published is None else self.measured - self.published


type Cells = Mapping[str, Value | str]


@dataclass(frozen=True)
class Table:
    """Cells by row, then by column. A ``collapsed`` table starts closed on the page."""

    title: str
    rows: Mapping[str, Cells]
    digits: int = 3
    collapsed: bool = False

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for cells in self.rows.values() for column in cells))

    @property
    def values(self) -> list[Value]:
        return [c for cells in self.rows.values() for c in cells.values() if isinstance(c, Value)]


@dataclass(frozen=True)
class Figure:
    """An image drawn in this run."""

    caption: str
    image: Image.Image


@dataclass(frozen=True)
class Claim:
    """A statement, ``where`` the paper makes it, and what the numbers in ``evidence`` say of it."""

    where: str
    text: str
    verdict: Verdict
    evidence: str
    subject: Subject = "own model"


type Part = str | Table | Figure | Claim


class Experiment(NamedTuple):
    """``run`` receives the data sets in ``dataset_names``, in that order."""

    title: str
    run: Callable[..., Iterator[Part]]
    dataset_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Section:
    """An experiment's results, or why it was ``skipped``."""

    title: str
    parts: list[Part] = field(default_factory=list, repr=False)
    skipped: str = ""


@dataclass(frozen=True)
class Report:
    """Every experiment of one paper.

    Attributes
    ----------
    data
        The sets that were used, and how they differ from the paper's.
    missing
        For each set that was not found, where to get it.
    failures
        Files, sets and experiments that were left out because of an error.
    """

    paper: str
    sections: list[Section]
    data: list[str]
    missing: list[str]
    failures: list[str]
    seconds: float

    @property
    def claims(self) -> list[Claim]:
        return [part for s in self.sections for part in s.parts if isinstance(part, Claim)]

    def count_verdicts(self) -> dict[Subject, dict[Verdict, int]]:
        """Return the number of claims with each verdict, for each subject that has claims."""
        counts = Counter((claim.subject, claim.verdict) for claim in self.claims)
        return {
            subject: {verdict: counts[subject, verdict] for verdict in get_args(Verdict.__value__)}
            for subject in SUBJECT_TITLES
            if any(claim.subject == subject for claim in self.claims)
        }

    def format_tally(self, subject: Subject) -> str:
        """Return the title of ``subject`` and its verdict counts, as one line."""
        counts = self.count_verdicts()[subject]
        return f"{SUBJECT_TITLES[subject]}: " + ", ".join(
            f"{n} {v}" for v, n in counts.items() if n
        )

    @property
    def tables(self) -> dict[str, Table]:
        parts = (part for section in self.sections for part in section.parts)
        return {part.title: part for part in parts if isinstance(part, Table)}


def judge_values(
    where: str, text: str, values: Iterable[Value], *, subject: Subject = "own model"
) -> Claim:
    """Judge how close the measured ``values`` are to the published ones."""
    paired = [value for value in values if value.published is not None]
    gaps = [abs(value.gap or 0) for value in paired]
    close, near = (sum(gap <= limit for gap in gaps) for limit in (CLOSE_TOLERANCE, NEAR_TOLERANCE))
    if len(paired) <= _MAX_LISTED_VALUES:
        evidence = ", ".join(f"{v.measured:.3f} (paper {v.published:g})" for v in paired)
    else:
        evidence = f"of {len(gaps)} values, {close} within {CLOSE_TOLERANCE} and {near} within "
        evidence += f"{NEAR_TOLERANCE}; largest gap {max(gaps):.3f}"
    verdict = _select_verdict(close == len(gaps), False, near / len(gaps) >= _MIN_NEAR_SHARE)
    return Claim(where, text, verdict, evidence, subject)


def judge_comparisons(
    where: str,
    text: str,
    values: Mapping[str, Value],
    low: float = 0,
    high: float = math.inf,
    *,
    subject: Subject = "own model",
) -> Claim:
    """Judge a claim that each of ``values``, usually paired differences, is in (low, high).

    A value holds if its whole interval is inside that range, and fails if all of it is outside.
    """
    intervals = {name: v.interval or (v.measured, v.measured) for name, v in values.items()}
    held_count = sum(low < start and end < high for start, end in intervals.values())
    failed_count = sum(end <= low or start >= high for start, end in intervals.values())
    weakest = sorted(values, key=lambda n: min(values[n].measured - low, high - values[n].measured))
    evidence = ", ".join(
        f"{name} {values[name].measured:+.3f}"
        + " ({:+.3f} to {:+.3f})".format(*intervals[name]) * bool(values[name].interval)
        for name in weakest[:_MAX_LISTED_VALUES]
    )
    if (count := len(values)) > 1:
        evidence = f"of {count}, {held_count} hold and {failed_count} fail; weakest: {evidence}"
    verdict = _select_verdict(held_count == count, not failed_count, held_count >= count / 2)
    return Claim(where, text, verdict, evidence, subject)


def judge_displays(where: str, text: str, share: Value, detail: str) -> Claim:
    """Judge a claim by the ``share`` of displays in which it holds."""
    low, high = share.interval or (share.measured, share.measured)
    verdict = _select_verdict(share.measured >= _MIN_DISPLAY_SHARE, low <= 0.5 <= high, low > 0.5)
    return Claim(where, text, verdict, f"{share.measured:.0%} ({low:.0%} to {high:.0%}): {detail}")


def _select_verdict(is_reproduced: bool, is_undecided: bool, is_partial: bool) -> Verdict:
    if is_reproduced:
        return "reproduced"
    return "inconclusive" if is_undecided else "partly" if is_partial else "not reproduced"
