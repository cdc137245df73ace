"""Section 5's ablations: stages, detectors, center weights, feature banks and training sets."""

from collections.abc import Iterator
from itertools import pairwise
from math import inf

import numpy as np

import eyecatch.spectrum as spectrum
from eyecatch._shared.progress import track_progress
from eyecatch.datasets import Dataset
from eyecatch.ops.transforms import compute_energy
from eyecatch.prediction.inference import predict
from eyecatch.studies.figures import draw_bar_chart
from eyecatch.studies.li2015.protocol import METRICS, PAPER, Scorer, Scores
from eyecatch.studies.li2015.table1 import FILTERS, Filter
from eyecatch.studies.records import Figure, Part, Table, Value, judge_comparisons, judge_values
from eyecatch.studies.scoring import map_keys
from eyecatch.training.li2015 import load_examples, train_bank, train_phase_filters
from eyecatch.zoo.adjusted import Adjusted
from eyecatch.zoo.baselines.spectral import compute_pft_map, compute_sig_map, compute_sr_map
from eyecatch.zoo.li2015 import GRID, Li2015

_DETECTORS = {"sr": compute_sr_map, "pft": compute_pft_map, "sig": compute_sig_map}
_STAGES = ("pre-filter", "phase filter", "post-filter", "post-filter again")
_MIN_GAIN = 0.01  # The paper's scores have two decimals.
_MAX_CHANGE = 0.02
_SEED = 0


def ablate_stages(test: Dataset) -> Iterator[Part]:
    """Run Fig. 12, and try every amplitude filter in place of the phase filter."""
    scorer, published = Scorer(test), PAPER["fig12"]
    stages = list(map(Li2015().compute_stages, scorer.images))
    scores = {n: Scores(scorer.protocol, (compute_energy(s[n]) for s in stages)) for n in _STAGES}
    first, windowed, _, last = scores.values()
    rows = {name: stage_scores.to_cells() for name, stage_scores in scores.items()}
    rows[_STAGES[0]] = first.to_cells(published["pre_filter"])
    rows[_STAGES[-1]] = last.to_cells(PAPER["model"])
    table = Table("Fig. 12", rows)
    yield Figure("Fig. 12: the map after each stage.", draw_bar_chart(table, list(METRICS)))
    yield table
    yield judge_values("Fig. 12", "AUC and EOF after the pre-filter", rows[_STAGES[0]].values())
    text = "The phase filter raises FS (paper {phase_filter_gain:+}), and the post-filters raise "
    text += "it again ({post_filter_gain:+})"
    gains = {"phase filter": windowed.subtract(first), "post-filters": last.subtract(windowed)}
    yield judge_comparisons("Fig. 12", text.format(**published), gains)

    spectra = spectrum.transform([planes["pre-filter"] for planes in stages]).astype(np.complex64)

    def score_filter(second_filter: Filter) -> Scores:
        maps = spectrum.to_map(spectra * second_filter.compute_gains(GRID))
        return Scores(scorer.protocol, maps.sum(axis=1))

    filtered = map_keys(score_filter, FILTERS, "second filters")
    best = {str(f): filtered[f] for f in sorted(FILTERS, key=lambda f: -filtered[f].values.fs)[:5]}
    title = f"The best five of {len(FILTERS)} amplitude filters, straight after the pre-filter"
    yield Table(title, {name: best[name].to_cells() for name in best})
    text = f"Without the phase filter, no second amplitude filter helps (by {_MIN_GAIN} in FS)"
    name = next(iter(best))
    yield judge_comparisons("Sec. 5.1", text, {name: best[name].subtract(first)}, -inf, _MIN_GAIN)


def ablate_detector(test: Dataset) -> Iterator[Part]:
    """Score SR, PFT and SIG on their own inputs, and on the model's channels."""
    scorer, model = Scorer(test), Li2015()
    channels = [model.compute_stages(image)["channels"] for image in scorer.images]
    rows, changes = {}, {}
    for name, detector in _DETECTORS.items():
        original = Scores(scorer.protocol, (predict(sample.path, name).grid for sample in test))
        on_ica = Scores(scorer.protocol, map(detector, channels))
        changes[name] = on_ica.subtract(original)
        relative = Value(on_ica.values.fs / original.values.fs - 1, PAPER["on_ica_channels"][name])
        rows[name] = original.to_cells()
        rows[f"{name} on ICA channels"] = on_ica.to_cells() | {"relative change in FS": relative}
    yield "The paper tuned each detector to the channels by hand. Here they keep their parameters."
    yield Table("Other detectors on the ICA channels", rows)
    text = f"SR, PFT and SIG gain nothing from the ICA channels (under {_MIN_GAIN} in FS)"
    yield judge_comparisons("Sec. 5.1", text, changes, -inf, _MIN_GAIN, subject="other models")


def ablate_center_weight(test: Dataset) -> Iterator[Part]:
    """Run Table 3, whose rows go from the strongest weighting to none."""
    scorer, scores, rows, changes = Scorer(test), {}, {}, {}
    for sigma, published in PAPER["table3"].items():
        name = f"sigma {sigma}" if float(sigma) else "none"
        scores[name] = scorer.score_model(Adjusted("li2015", center=float(sigma)))
        rows[name] = scores[name].to_cells(published)
    yield "The paper gives sigma no unit. Here it is a fraction of each side of the image."
    yield (table := Table("Table 3", rows))
    yield judge_values("Table 3", "The scores under each center weight", table.values)
    for stronger, weaker in pairwise(scores):
        changes[f"AUC lost at {stronger}"] = scores[weaker].subtract(scores[stronger], "AUC")
        changes[f"EOF gained at {stronger}"] = scores[stronger].subtract(scores[weaker], "EOF")
    text = "The stronger the center weight, the lower the AUC and the higher the EOF"
    yield judge_comparisons("Table 3", text, changes)


def ablate_feature_banks(train: Dataset, test: Dataset) -> Iterator[Part]:
    """Run Table 2 and the 5x5 filters, each trained as by ``eyecatch train li2015``."""
    (images, densities), scorer, weights = load_examples([train]), Scorer(test), {}
    for name in track_progress(PAPER["table2"], "feature banks"):
        bank = train_bank(images, name, _SEED)
        weights[name] = train_phase_filters(bank, images, densities, _SEED)
    scores = {name: scorer.score_model(weights[name]) for name in weights}
    table = Table("Table 2", {n: scores[n].to_cells(row) for n, row in PAPER["table2"].items()})
    yield "Each bank and its phase filters are learned in this run, from the training images."
    yield table
    yield judge_values("Table 2", "The scores of each feature bank", table.values)
    default = scores.pop("ica-11")
    leads = {f"over {name}": default.subtract(scores[name]) for name in scores}
    yield judge_comparisons("Table 2", "Eleven ICA channels give the best FS", leads)
    steps = pairwise(name for name in scores if name.startswith("pca"))
    gains = {f"{more} over {fewer}": scores[more].subtract(scores[fewer]) for fewer, more in steps}
    yield judge_comparisons("Table 2", "FS rises with the number of PCA channels", gains)
    larger = scorer.score_model(train_phase_filters(weights["ica-11"], images, densities, _SEED, 5))
    cells = larger.to_cells(PAPER["filters_5x5"])
    yield Table("Filter size", {"3x3": table.rows["ica-11"], "5x5": cells})
    yield judge_values("Sec. 5.2", "AUC, EOF and FS with 5x5 filters", cells.values())
    lead = {"3x3 over 5x5": default.subtract(larger)}
    yield judge_comparisons("Sec. 5.2", "5x5 filters have a lower FS than 3x3", lead)


def retrain_on_toronto(toronto: Dataset, test: Dataset) -> Iterator[Part]:
    """Score the bundled bank with phase filters trained on Toronto's fixations."""
    scorer = Scorer(test)
    weights = train_phase_filters(Li2015().weights, *load_examples([toronto]), _SEED)
    bundled, retrained = scorer.score_model("li2015"), scorer.score_model(weights)
    row = retrained.to_cells(PAPER["trained_on_toronto"])
    rows = {"trained on MIT1003": bundled.to_cells(PAPER["model"]), "trained on Toronto": row}
    yield Table("Scores on MIT1003's test images", rows)
    yield judge_values("Sec. 5.2", "AUC, EOF and FS with filters learned on Toronto", row.values())
    changes = {metric: retrained.subtract(bundled, metric) for metric in METRICS}
    text = f"Learning on Toronto changes AUC, EOF and FS little (by under {_MAX_CHANGE})"
    yield judge_comparisons("Sec. 5.2", text, changes, -_MAX_CHANGE, _MAX_CHANGE)
