"""Saliency metrics, as plain deterministic functions on arrays.

Maps are (height, width) arrays; fixations are (n, 2) pixel positions, x then y.
"""

from eyecatch.metrics.density import cc, emd, fixation_density, kl, sim
from eyecatch.metrics.fixation import (
    Curve,
    auc,
    auc_borji,
    auc_judd,
    information_gain,
    nss,
    roc_curve,
    sauc,
)
from eyecatch.metrics.li import FixationPool, LiScores, li_scores
from eyecatch.metrics.objects import Thresholded, e_measure, f_measure, mae, mask_auc, s_measure
from eyecatch.metrics.scanpath import MultiMatch, dtw, edit_distance, multimatch, scanmatch

__all__ = [
    "Curve",
    "FixationPool",
    "LiScores",
    "MultiMatch",
    "Thresholded",
    "auc",
    "auc_borji",
    "auc_judd",
    "cc",
    "dtw",
    "e_measure",
    "edit_distance",
    "emd",
    "f_measure",
    "fixation_density",
    "information_gain",
    "kl",
    "li_scores",
    "mae",
    "mask_auc",
    "multimatch",
    "nss",
    "roc_curve",
    "s_measure",
    "sauc",
    "scanmatch",
    "sim",
]
