"""Minimum shares: the checks that can fail a build."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from eyecatch.report.analysis import Analysis, Measurement
from eyecatch.report.elements import normalize_region_name
from eyecatch.report.findings import describe_scope, format_share

MAIN_BUTTON_NAME = "main button"
_MAX_LISTED_NAMES = 12


class Check(NamedTuple):
    """One minimum share in one design. It fails if the design lacks the region."""

    analysis: Analysis
    name: str
    min_share: float
    measurement: Measurement | None

    @property
    def passed(self) -> bool:
        return self.measurement is not None and self.measurement.share >= self.min_share

    @property
    def message(self) -> str:
        if not (measurement := self.measurement):
            names = [repr(m.element.name) for m in self.analysis.measurements]
            listed = ", ".join(names[:_MAX_LISTED_NAMES]) + ", ..." * (
                len(names) > _MAX_LISTED_NAMES
            )
            problem = f"no region is named {self.name!r}; it has: {listed or 'none'}"
            return f"{self.analysis.label}: {problem}"
        share, minimum = format_share(measurement.share), f"{self.min_share * 100:g}%"
        if float(share.strip("<%")) >= self.min_share * 100 and not self.passed:
            share = f"{measurement.share:.4%}"  # Rounding would contradict the verdict.
        return (
            f"{self.analysis.label}: {measurement.element.name!r} gets {share} of "
            f"{describe_scope(self.analysis, measurement.screen_index)}, "
            f"{'which meets' if self.passed else 'below'} the minimum of {minimum}"
        )


def run_checks(analyses: Sequence[Analysis], min_shares: Mapping[str, float]) -> Iterator[Check]:
    """Check each minimum in each design."""
    for analysis in analyses:
        by_name = {MAIN_BUTTON_NAME: analysis.main_button}
        by_name |= {normalize_region_name(m.element.name): m for m in analysis.measurements}
        for name, min_share in min_shares.items():
            yield Check(analysis, name, min_share, by_name.get(normalize_region_name(name)))
