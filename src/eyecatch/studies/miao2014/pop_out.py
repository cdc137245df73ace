"""Figs. 5 to 7: the rankings that the paper's text gives, over many generated displays."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from eyecatch._shared.types import Floats
from eyecatch.datasets.search_stimuli import draw_search_display
from eyecatch.evaluation.bootstrap import estimate_difference, estimate_score
from eyecatch.prediction.inference import predict
from eyecatch.report.contact_sheet import draw_contact_sheet, render_plane
from eyecatch.studies.miao2014.roc import MODEL_NAME, OTHER_MODELS, VARIANTS
from eyecatch.studies.records import Figure, Part, Table, Value, judge_comparisons, judge_displays
from eyecatch.studies.scoring import map_keys

_SEEDS = range(50)  # The model's open choices were made on seeds from 1000.
_JITTERS = (0.04, 0.0)
_VARIANT_NAMES = (
    MODEL_NAME,
    "redundancy alone",
    "contrast alone",
    "their maximum",
    "without Eq. 6",
)
_MODELS = {name: VARIANTS.get(name, name) for name in (*_VARIANT_NAMES, *OTHER_MODELS)}


class Ranking(NamedTuple):
    """A claim that the items of the roles ``higher`` are more salient than those of ``lower``.

    An empty ``lower`` stands for all other items. With ``on_average``, the means are compared.
    """

    where: str
    kind: str
    text: str
    higher: tuple[str, ...] = ("target",)
    lower: tuple[str, ...] = ()
    on_average: bool = False

    def is_satisfied(self, roles: list[str], peaks: Floats) -> bool:
        """Return whether the claim holds for items of ``roles`` whose saliency is ``peaks``."""
        is_higher = np.isin(roles, self.higher)
        higher = peaks[is_higher]
        lower = peaks[np.isin(roles, self.lower) if self.lower else ~is_higher]
        return bool(higher.mean() > lower.mean() if self.on_average else higher.min() > lower.max())


# fmt: off
RANKINGS = (
    Ranking("Fig. 5", "intensity", "The one bright point is the most salient"),
    Ranking("Fig. 5", "shape", "A minus among pluses is the most salient"),
    Ranking("Fig. 5", "third orientation", "The bar of a third orientation is the most salient"),
    Ranking("Fig. 6", "conjunction", "The bar of the odd color is the most salient"),
    Ranking("Fig. 6", "conjunction", "Bars of its orientation come next, on average",
            ("same orientation",), ("distractor",), on_average=True),
    Ranking("Fig. 7", "multiple", "The tilted item is the most salient", ("orientation",)),
    Ranking("Fig. 7", "multiple", "The large item pops out", ("size",), ("distractor",)),
    Ranking("Fig. 7", "multiple", "The odd color pops out", ("color",), ("distractor",)),
    Ranking("Fig. 7", "multiple", "The mirrored item pops out", ("mirrored",), ("distractor",)),
    Ranking("Fig. 7", "multiple", "Color counts for less than tilt and size",
            ("orientation", "size"), ("color",)),
    Ranking("Fig. 7", "multiple", "The mirrored item is the hardest of the four to find",
            ("orientation", "size", "color"), ("mirrored",)),
)
# fmt: on
_KINDS = tuple(dict.fromkeys(ranking.kind for ranking in RANKINGS))


def run_displays() -> Iterator[Part]:
    """Run Figs. 5 to 7, for the model, its ablations and the other models."""
    outcomes = map_keys(_evaluate_rankings, product(_KINDS, _JITTERS, _SEEDS), "displays")
    # For each ranking and model, whether it holds: shaped (jitters, seeds)
    results = {
        (r, name): np.array([[outcomes[r.kind, j, s][r, name] for s in _SEEDS] for j in _JITTERS])
        for r, name in product(RANKINGS, _MODELS)
    }
    yield (
        f"Each kind of display is drawn with {len(_SEEDS)} seeds, once on an exact grid and once "
        "with jittered positions. An item's saliency is the map's peak in its cell, and an item "
        "pops out if it is above every distractor."
    )
    displays, maps = [], []
    for kind in _KINDS:
        saliency = predict(draw_search_display(kind, _SEEDS[0]).pixels, MODEL_NAME)
        size = saliency.size.scaled(190 / saliency.size.width)
        displays.append((kind, saliency.picture.to_pil(size)))
        maps.append(("", render_plane(saliency.map(size), size)))
    caption = "The first jittered display of each kind, and the model's map."
    yield Figure(caption, draw_contact_sheet([displays, maps]))
    shares = {
        r: {name: Value(float(results[r, name].mean())) for name in _MODELS} for r in RANKINGS
    }
    rows = {f"{ranking.where}: {ranking.text}": cells for ranking, cells in shares.items()}
    yield Table("Share of displays in which each statement holds", rows, digits=2)
    for ranking in RANKINGS:
        jittered, exact = results[ranking, MODEL_NAME].mean(axis=1)
        evidence = f"{jittered:.0%} of jittered, {exact:.0%} of exact grids"
        share = Value.from_estimate(
            estimate_score(results[ranking, MODEL_NAME].mean(axis=0), np.asarray, 0)
        )
        yield judge_displays(ranking.where, ranking.text, share, evidence)
    filtered, unfiltered = (
        np.mean([results[r, name] for r in RANKINGS if r.where == "Fig. 5"], axis=(0, 1))
        for name in (MODEL_NAME, "without Eq. 6")
    )
    gain = {
        "share of Fig. 5's targets found": Value.from_estimate(
            estimate_difference(filtered, unfiltered)
        )
    }
    yield judge_comparisons("Eq. 6", "The power spectrum filter suppresses repeated items", gain)


def _evaluate_rankings(case: tuple[str, float, int]) -> dict[tuple[Ranking, str], bool]:
    """Return whether each ranking holds for each model, on the display (kind, jitter, seed)."""
    kind, jitter, seed = case
    display = draw_search_display(kind, seed, jitter=jitter)
    peaks = {n: display.get_item_peaks(predict(display.pixels, _MODELS[n]).map()) for n in _MODELS}
    rankings = [ranking for ranking in RANKINGS if ranking.kind == kind]
    return {(r, n): r.is_satisfied(display.roles, peaks[n]) for r, n in product(rankings, _MODELS)}
