"""Runs in the peers' environment, without eyecatch: `python THIS JOB.json RESULT.json`."""

import json
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np

EPSILON = 2.2204e-16

# pysaliency imports PyTorch for its wrappers of other models, which scoring does not use.
sys.modules["pysaliency.external_models"] = MagicMock()


def load_pysaliency_data(images):
    import pysaliency

    stimuli = pysaliency.FileStimuli([image["path"] for image in images], cached=False)
    list(stimuli.stimulus_ids)  # Hashing the images is loading, not scoring.
    x, y = np.concatenate([image["fixations"] for image in images]).T.astype(float)
    indices = np.repeat(np.arange(len(images)), [len(image["fixations"]) for image in images])
    subjects = np.concatenate([image["subjects"] for image in images])
    return stimuli, pysaliency.Fixations.create_without_history(x, y, indices, subjects)


def score_maps(images, sigma, metrics):
    """Return pysaliency's scores by metric and image, and the CPU time that they took."""
    import pysaliency

    def compute_scores(stimuli, fixations):
        paths = [image["map"] for image in images[: len(stimuli)]]
        model = pysaliency.SaliencyMapModelFromFiles(stimuli, paths)
        truth = pysaliency.FixationMap(stimuli, fixations, kernel_size=sigma)
        counts = np.bincount(fixations.n)
        jobs = {
            "auc": lambda: model.AUC_per_image(stimuli, fixations),
            "sauc": lambda: model.AUC_per_image(stimuli, fixations, "shuffled"),
            "auc_judd": lambda: model.AUC_per_image(stimuli, fixations, "unfixated", "fixations"),
            "nss": lambda: np.bincount(fixations.n, model.NSSs(stimuli, fixations)) / counts,
            "cc": lambda: model.CCs(stimuli, truth),
            "sim": lambda: model.SIMs(stimuli, truth),
            "kl": lambda: model.image_based_kl_divergences(stimuli, truth, 0, EPSILON, EPSILON),
        }
        return {name: np.asarray(jobs[name](), float).tolist() for name in metrics}

    compute_scores(*load_pysaliency_data(images[:2]))  # Compiles its Numba code.
    data = load_pysaliency_data(images)
    start = time.process_time()
    return {"scores": compute_scores(*data), "seconds": time.process_time() - start}


def score_log_densities(images, center_bias, gold_standard):
    """Return pysaliency's information gains, with its baselines at the given parameters."""
    import pysaliency
    from pysaliency.baseline_utils import CrossvalidatedBaselineModel, GoldModel

    stimuli, fixations = load_pysaliency_data(images)

    class StoredModel(pysaliency.Model):
        def _log_density(self, stimulus):
            stimulus_id = pysaliency.datasets.get_image_hash(stimulus)
            return np.load(images[stimuli.stimulus_ids.index(stimulus_id)]["map"]).astype(float)

    def mix_models(density, regularizer, fit, **options):
        weights = [1 - fit["regularization"], fit["regularization"]]
        return pysaliency.MixtureModel([density, regularizer], weights, **options)

    start = time.process_time()
    center_density = CrossvalidatedBaselineModel(stimuli, fixations, center_bias["bandwidth"])
    baseline = mix_models(center_density, pysaliency.UniformModel(), center_bias)
    gold_gains = []
    for subject in np.unique(fixations.subjects):
        is_subject = fixations.subjects == subject
        bandwidth = gold_standard["bandwidth"]
        density = GoldModel(stimuli, fixations[~is_subject], bandwidth, keep_aspect=True)
        gold = mix_models(density, baseline, gold_standard, caching=False)
        gold_gains.extend(gold.information_gains(stimuli, fixations[is_subject], baseline))
    model = StoredModel()
    gain = model.information_gain(stimuli, fixations, baseline)
    scores = {
        "ig": model.information_gain(stimuli, fixations, average="image"),
        "ig_center": gain,
        "ig_explained": gain / np.mean(gold_gains),
        "gold_standard": np.mean(gold_gains),
    }
    return {"scores": scores, "seconds": time.process_time() - start}


def score_masks(images):
    """Return PySODMetrics's scores over 8-bit maps and masks."""
    import py_sod_metrics as sod
    from PIL import Image

    meters = [sod.MAE(), sod.Fmeasure(), sod.Smeasure(), sod.Emeasure()]
    for image in images:
        mask = np.asarray(Image.open(image["mask"]).convert("L"))
        for meter in meters:
            meter.step(pred=np.load(image["map"]), gt=mask)
    results = {key: value for meter in meters for key, value in meter.get_results().items()}
    scores = {"mae": results["mae"], "s_measure": results["sm"]}
    for letter in "fe":
        curve, adaptive = results[f"{letter}m"]["curve"], results[f"{letter}m"]["adp"]
        scores |= {f"max_{letter}": curve.max(), f"mean_{letter}": curve.mean()}
        scores[f"adaptive_{letter}"] = adaptive
    return {"scores": scores}


def score_scanpaths(pairs):
    """Return multimatch-gaze's four spatial similarities for each (first, second, size)."""
    import multimatch_gaze

    def to_records(points):
        return np.rec.fromrecords([(x, y, 1) for x, y in points], names="start_x,start_y,duration")

    return {
        "scores": [
            multimatch_gaze.docomparison(to_records(first), to_records(second), size)[:4]
            for first, second, size in pairs
        ]
    }


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_text())
    result = globals()[job.pop("function")](**job)
    Path(sys.argv[2]).write_text(json.dumps(result, default=float))
