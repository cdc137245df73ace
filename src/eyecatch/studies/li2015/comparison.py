"""Figs. 10 and 11: the model among the others; and its run time."""

import timeit
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from statistics import median

import numpy as np

from eyecatch.datasets import Dataset
from eyecatch.evaluation.bootstrap import estimate_difference
from eyecatch.prediction.inference import predict
from eyecatch.studies.figures import draw_bar_chart, draw_maps, select_examples
from eyecatch.studies.li2015.protocol import METRICS, PAPER, Scorer
from eyecatch.studies.records import Figure, Part, Table, Value, judge_comparisons, judge_values
from eyecatch.studies.scoring import ScoresByModel, compute_leads, evaluate_models, get_estimate
from eyecatch.zoo.catalog import CATALOG
from eyecatch.zoo.li2015 import Li2015

_GROUPS: dict[str, list[str]] = PAPER["fig10"]["groups"]
_GROUP_BY_MODEL = {name: group for group, names in _GROUPS.items() for name in names}
_METRICS = METRICS | {"sAUC": "sauc", "NSS": "nss"}


def compare_models(test: Dataset) -> Iterator[Part]:
    """Run Figs. 10 and 11, with the other readings of the paper's model."""
    weights = Li2015().weights
    identity = {**weights.arrays, "templates": np.ones((len(weights.arrays["bank"]), 1, 1))}
    variants = {
        "li2015": Li2015(),
        "at 256x256, as in the paper": Li2015(full_resolution=True),
        "at 256x256, channels equalized": Li2015(full_resolution=True, equalize=True),
        "without the phase filters": Li2015(replace(weights, arrays=identity)),
    }
    names = [info.name for info in CATALOG]
    rows = evaluate_models(test, {name: name for name in names} | variants, list(_METRICS.values()))

    def make_cells(name: str, published: Sequence[float | None]) -> dict[str, Value]:
        columns = zip_longest(_METRICS, published)
        return {label: get_estimate(rows[name], _METRICS[label], x) for label, x in columns}

    ranked = [sorted(members, key=lambda n: rows[n]["li_fs"]) for members in _GROUPS.values()]
    groups = {name: _GROUP_BY_MODEL[name] for members in ranked for name in members}
    groups["li2015"] = "the paper's"
    groups |= {name: "not in the paper" for name in names if name not in groups}
    published = {"li2015": PAPER["model"], "icl": [None, PAPER["fig10"]["icl_eof"]]}
    cells = {name: make_cells(name, published.get(name, [])) for name in groups}
    table = Table("Fig. 10", {name: {"group": groups[name], **cells[name]} for name in groups})
    yield (
        "The groups are bottom-up in space (BS), learned without supervision (UL) or with it (SL), "
        "and frequency-domain (FQ). sAUC, which a center prior cannot raise, and NSS, which it "
        "can, are not in the paper."
    )
    chart = draw_bar_chart(table, list(METRICS))
    yield Figure("Fig. 10: by group, then by FS, with 95% intervals.", chart)
    yield table
    readings = {n: make_cells(n, [] if "without" in n else PAPER["model"]) for n in variants}
    yield Table("Readings of the model", readings)
    yield judge_values("Fig. 10", "The model's AUC, EOF and FS", cells["li2015"].values())
    yield from _judge_rankings(rows)
    maps = draw_maps(select_examples(test, 6), [*(members[-1] for members in ranked), "li2015"])
    yield Figure("Fig. 11: the best model of each group by FS, and the paper's.", maps)


def _judge_rankings(rows: ScoresByModel) -> Iterator[Part]:
    for label in ("EOF", "FS"):
        leads = compute_leads(rows, METRICS[label], "li2015", _GROUP_BY_MODEL)
        text = f"Its {label} is above that of each BS, UL, SL and FQ model"
        yield judge_comparisons("Fig. 10", text, leads)
    best = [max(members, key=lambda name: rows[name]["li_auc"]) for members in _GROUPS.values()]
    text = "Its AUC is comparable with each group's best (at most 0.03 lower)"
    yield judge_comparisons("Fig. 10", text, compute_leads(rows, "li_auc", "li2015", best), -0.03)
    areas = [rows[name]["li_auc"] for name in (*_GROUPS["BS"], *_GROUPS["FQ"])]
    extremes = map(Value, (min(areas), max(areas)), PAPER["fig10"]["bottom_up_auc"], strict=True)
    text = "The lowest and highest AUC of the bottom-up models"
    yield judge_values("Sec. 5.1", text, extremes, subject="other models")
    leads = compute_leads(rows, "li_auc", "sig", (name for name in _GROUPS["FQ"] if name != "sig"))
    text = "SIG has the best AUC of the frequency-domain models"
    yield judge_comparisons("Sec. 5.1", text, leads, subject="other models")
    unsupervised, supervised = (
        np.mean([list(rows[name].per_image["li_eof"].values()) for name in _GROUPS[group]], axis=0)
        for group in ("UL", "SL")
    )
    lead = {"mean per image": Value.from_estimate(estimate_difference(unsupervised, supervised))}
    text = "Models learned without supervision have a higher EOF than those learned with it"
    yield judge_comparisons("Sec. 5.2", text, lead, subject="other models")


def measure_time(test: Dataset) -> Iterator[Part]:
    """Measure section 5's run time, on images that are in memory at 256x256."""
    images, published = Scorer(test).images, PAPER["milliseconds"]
    rounds = timeit.repeat(lambda: [predict(image, "li2015") for image in images], number=1)
    row = {"ms per image": Value(1000 * median(rounds) / len(images))}
    yield "The median of five rounds on this machine. The paper's is MATLAB's, at 3.4 GHz."
    yield Table("Time", {"256x256 array to map": {**row, "the paper's": str(published)}}, digits=2)
    text = f"An image takes no more than {published} ms"
    yield judge_comparisons("Sec. 5", text, row, high=published)
