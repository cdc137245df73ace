"""Table 1: every pairing of amplitude and phase, over section 3.2's grid of filters."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
from PIL import Image

import eyecatch.spectrum as spectrum
from eyecatch._shared.types import Floats
from eyecatch.datasets import Dataset, Sample
from eyecatch.evaluation import LiProtocol
from eyecatch.io.images import open_image
from eyecatch.ops.normalize import normalize_min_max, to_uint8
from eyecatch.studies.li2015.protocol import PAPER, Scores
from eyecatch.studies.records import Cells, Part, Table, Value, judge_comparisons, judge_values
from eyecatch.studies.scoring import map_keys

FORMS: dict[str, dict[str, Callable[..., Floats]]] = {
    "low-pass": {"ideal": partial(spectrum.low_pass, ideal=True), "Gaussian": spectrum.low_pass},
    "high-pass": {"ideal": partial(spectrum.high_pass, ideal=True), "Gaussian": spectrum.high_pass},
    "band-pass": {
        "ideal": partial(spectrum.band_pass, ideal=True),
        "notched Gaussian": spectrum.notched_band_pass,
        "plain Gaussian": spectrum.band_pass,
    },
}
SIDES = (32, 64, 128)
PHASES = ("P_I", "P_G")
type ImagePair = tuple[Image.Image, Image.Image]


class Filter(NamedTuple):
    """One of `FORMS`, with its cutoff, or its center and width."""

    kind: str
    form: str
    parameters: tuple[float, ...]

    def compute_gains(self, side: int) -> Floats:
        return FORMS[self.kind][self.form]((side, side), *self.parameters).astype(np.float32)

    def __str__(self) -> str:
        return f"{self.form} {self.kind} ({', '.join(f'{p:g}' for p in self.parameters)})"


_CUTOFFS = [(tenths / 10,) for tenths in range(1, 11)]
_BANDS = [(c / 10, w / 10) for c in range(1, 10) for w in range(1, 2 * min(c, 10 - c) + 1)]
FILTERS = [
    Filter(kind, form, parameters)
    for kind, forms in FORMS.items()
    for form, parameters in product(forms, _BANDS if kind == "band-pass" else _CUTOFFS)
]
"""Every feasible filter, in steps of 0.1. A cutoff or a width of 0 is not feasible."""


class Sweep:
    """The scores at one resolution: of whole spectra by name, and of A_I by phase and filter."""

    def __init__(self, pairs: list[ImagePair], side: int, protocol: LiProtocol) -> None:
        images, densities = (
            spectrum.transform([im.resize((side, side), Image.Resampling.BICUBIC) for im in group])
            for group in zip(*pairs, strict=True)
        )
        spectra = {
            "A_I, P_I": images,
            "A_I, P_G": spectrum.swap(images, densities),
            "A_G, P_I": spectrum.swap(densities, images),
            "signs of F[G]": spectrum.keep_signs(densities),
        }
        by_phase = {phase: spectra[f"A_I, {phase}"].astype(np.complex64) for phase in PHASES}

        def score_filter(case: tuple[str, Filter]) -> Scores:
            maps = spectrum.to_map(by_phase[case[0]] * case[1].compute_gains(side))
            return Scores(protocol, maps)

        self.unfiltered = {n: Scores(protocol, spectrum.to_map(s)) for n, s in spectra.items()}
        self.filtered = map_keys(score_filter, product(PHASES, FILTERS), f"{side}x{side} filters")

    def find_best(self, phase: str, kind: str, excluded_form: str = "plain Gaussian") -> Filter:
        """Return the filter of ``kind`` that has the highest FS with ``phase``."""
        candidates = (f for f in FILTERS if f.kind == kind and f.form != excluded_form)
        return max(candidates, key=lambda candidate: self.filtered[phase, candidate].values.fs)

    def get_rows(self, excluded_form: str = "plain Gaussian") -> dict[str, Scores]:
        """Return Table 1's rows, in which each filter is the best of its kind."""
        return {name: self.unfiltered[name] for name in ("A_I, P_G", "A_G, P_I")} | {
            f"A_I {kind}, {phase}": self.filtered[phase, self.find_best(phase, kind, excluded_form)]
            for phase, kind in product(PHASES, FORMS)
        }


def load_image_pair(sample: Sample) -> ImagePair:
    """Return the gray image and its 8-bit density: the authors' map, where the set has it."""
    source = replace(sample, sigma=None) if sample.density_path else sample
    image = Image.fromarray(open_image(sample.path).to_array()).convert("L")
    return image, Image.fromarray(to_uint8(normalize_min_max(source.density())))


def run_table1(toronto: Dataset) -> Iterator[Part]:
    """Run Table 1, the findings that the paper draws from it, and the signs experiment."""
    pairs, protocol = [load_image_pair(sample) for sample in toronto], LiProtocol(toronto)
    sweeps = {side: Sweep(pairs, side, protocol) for side in SIDES}
    rows = {side: sweep.get_rows() for side, sweep in sweeps.items()}
    yield (
        "A is an amplitude spectrum and P a phase spectrum, of the gray image I or its density G. "
        "A filtered row shows the best FS among the ideal and Gaussian filters of its kind. The "
        "Gaussian band-pass is the notched one: the paper's has a notch (Fig. 7b), and of the two "
        "formulas this one comes nearer to this very table. The plain one's rows follow below."
    )
    yield (table := Table("Table 1", _join_sides(rows)))
    yield judge_values("Table 1", "The scores of each pairing of amplitude and phase", table.values)
    yield from _judge_findings(rows)
    yield from _compare_band_passes(sweeps)
    signs = sweeps[32].unfiltered["signs of F[G]"].to_cells(PAPER["signs"])
    yield Table("Signs alone, at 32x32", {"signs of F[G]": signs})
    yield judge_values("Sec. 3.2", "Signs alone give this AUC, EOF and FS", signs.values())
    grid = {s: {f"{f}, {p}": x for (p, f), x in sweeps[s].filtered.items()} for s in SIDES}
    yield Table("The whole grid of filters", _join_sides(grid), collapsed=True)


def _join_sides(rows: dict[int, dict[str, Scores]]) -> dict[str, dict[str, Value]]:
    """Return one table's cells for all resolutions, with the published values of Table 1's rows."""
    cells: dict[str, dict[str, Value]] = {name: {} for name in rows[32]}
    for name, side in product(cells, SIDES):
        published = PAPER["table1"].get(name, {}).get(str(side), ())
        cells[name] |= {f"{m} {side}": v for m, v in rows[side][name].to_cells(published).items()}
    return cells


def _judge_findings(rows: dict[int, dict[str, Scores]]) -> Iterator[Part]:
    gains, leads = {}, {}
    for (side, row), kind in product(rows.items(), FORMS):
        gains[f"{kind} at {side}"] = row[f"A_I {kind}, P_G"].subtract(row[f"A_I {kind}, P_I"])
    text = "The true phase has a higher FS than the image's own, whatever the amplitude"
    yield judge_comparisons("Sec. 3.2", text, gains)
    measured, published = [gain.measured for gain in gains.values()], PAPER["phase_gain"]
    cells = {"mean": Value(fmean(measured), published["mean"])}
    cells["deviation"] = Value(stdev(measured), published["deviation"])
    yield Table("FS gained by P_G over P_I, in the nine filtered pairs", {"gain": cells})
    yield judge_values("Sec. 3.2", "The FS that P_G adds: its mean and deviation", cells.values())
    for (side, row), phase in product(rows.items(), PHASES):
        *others, band_pass = (row[f"A_I {kind}, {phase}"] for kind in FORMS)
        leads[f"{phase} at {side}"] = band_pass.subtract(max(others, key=lambda s: s.values.fs))
    text = "A band-pass filter is always among the best (FS at most 0.01 lower)"
    yield judge_comparisons("Sec. 3.2", text, leads, low=-0.01)
    spreads = [np.ptp([rows[side][name].values.fs for side in SIDES]) for name in rows[32]]
    text = "In most cases, resolution matters little (FS stays within 0.03)"
    median = {"median range": Value(float(np.median(spreads)))}
    yield judge_comparisons("Sec. 3.2", text, median, -np.inf, 0.03)


def _compare_band_passes(sweeps: dict[int, Sweep]) -> Iterator[Part]:
    best_filters: dict[str, Cells] = {
        f"A_I {kind}, {phase}": {f"{s}x{s}": str(sweeps[s].find_best(phase, kind)) for s in SIDES}
        for phase, kind in product(PHASES, FORMS)
    }
    yield Table("The best filters", best_filters)
    plain = _join_sides({side: sweeps[side].get_rows("notched Gaussian") for side in SIDES})
    title = "Table 1's band-pass rows with the plain Gaussian in place of the notched one"
    yield Table(title, {name: cells for name, cells in plain.items() if "band-pass" in name})
    rows, offsets = {}, {}
    for phase, band in PAPER["best_bands"].items():
        for named in (Filter("band-pass", form, tuple(band)) for form in FORMS["band-pass"]):
            published = PAPER["table1"][f"A_I band-pass, {phase}"]["32"]
            rows[f"{named}, {phase}"] = sweeps[32].filtered[phase, named].to_cells(published)
        for side in SIDES[:2]:
            center = sweeps[side].find_best(phase, "band-pass").parameters[0]
            offsets[f"{phase} at {side}"] = Value(center - band[0])
    yield Table("The band-pass filters that the paper names, at 32x32", rows)
    text = "The best band's center is the published one (within one step of 0.1)"
    yield judge_comparisons("Sec. 3.2", text, offsets, -0.15, 0.15)
