"""Large maps go through every feature in strips, with the answers that whole arrays give."""

import io
import tracemalloc

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage, stats

import eyecatch
from eyecatch import metrics
from eyecatch.batch.jobs import MapJob
from eyecatch.io.images import open_image
from eyecatch.metrics.objects import compute_mask_roc
from eyecatch.zoo.registry import get_model

SIZE = (2600, 1700)
FLOAT_MAP_BYTES = 4 * SIZE[0] * SIZE[1]


@pytest.fixture(scope="module")
def directory(tmp_path_factory, scene):
    directory = tmp_path_factory.mktemp("large")
    for name in ("images", "masks"):
        (directory / name).mkdir()
    scene(SIZE).save(directory / "images/a.jpg")
    mask = Image.new("L", SIZE)
    ImageDraw.Draw(mask).ellipse((1500, 500, 2300, 1300), 255)
    mask.save(directory / "masks/a.png")
    points = np.random.default_rng(0).normal((1900, 850), 200, (30, 2)).astype(int)
    rows = [f"a.jpg,{x},{y}" for x, y in [*points, points[0], (0, 0), (2599, 1699)]]
    (directory / "fixations.csv").write_text("\n".join(["image,x,y", *rows]))
    (directory / "dataset.json").write_text('{"sigma": 5}')
    return directory


def test_scores_match_their_definitions(directory):
    (sample,) = eyecatch.load_dataset(directory)
    result, (x, y), inside = eyecatch.predict(sample.path), sample.fixations.T, sample.mask()
    values, density = result.map().astype(float), result.density().astype(float)
    counts = np.zeros(values.shape)
    np.add.at(counts, (y, x), 1 / len(x))
    truth = ndimage.gaussian_filter(counts, 5)
    fixated = values[y, x]
    ranked = stats.mannwhitneyu(values[inside], values[~inside], method="asymptotic").statistic
    judd = metrics.roc_curve(fixated, values[counts == 0], thresholds=fixated)
    expected = {
        "auc": np.mean([(values < v).mean() + (values == v).mean() / 2 for v in fixated]),
        "nss": (fixated.mean() - values.mean()) / values.std(),
        "ig": np.log2(density[y, x] * density.size).mean(),
        "cc": np.corrcoef(values.ravel(), truth.ravel())[0, 1],
        "sim": np.minimum(values / values.sum(), truth).sum(),
        "kl": stats.entropy(truth.ravel(), density.ravel()),
        "mae": np.abs(values - inside).mean(),
        "mask_auc": ranked / inside.sum() / (~inside).sum(),
        "s_measure": metrics.s_measure(values.T, inside.T),
        "max_f": metrics.f_measure(values.T, inside.T).max,
        "auc_judd": float(judd.area()),
    }
    row = eyecatch.evaluate(directory, metrics=expected, references=False)["gaze"]
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("levels", [2, 7, 256, 10**6])
def test_mask_roc_outline_matches_the_exact_curve(levels):
    rng = np.random.default_rng(levels)
    inside = rng.random((301, 211)) < 0.3
    values = (rng.random(inside.shape) ** (2 - inside) * levels).astype(int)
    area, outline = compute_mask_roc(values, inside)
    exact, rates = metrics.roc_curve(values[inside], values[~inside]), np.linspace(0, 1, 101)
    assert area == pytest.approx(exact.area(), abs=1e-12)
    np.testing.assert_allclose(np.interp(rates, *outline), np.interp(rates, *exact), atol=1e-3)


def test_png_and_npy_outputs_match_the_map(directory):
    lazy_image = open_image(directory / "images/a.jpg")
    png, npy = (
        io.BytesIO(MapJob(get_model("gaze"), format_name).run(lazy_image, f".{format_name}")[0][0])
        for format_name in ("png", "npy")
    )
    values = eyecatch.predict(lazy_image).map()
    np.testing.assert_allclose(np.load(npy), values, atol=1e-6)
    np.testing.assert_allclose(Image.open(png), 255 * values, atol=0.501)


@pytest.mark.parametrize(
    "job",
    [
        lambda path: eyecatch.predict(path).overlay(),
        lambda path: eyecatch.predict(path).fog(),
        lambda path: eyecatch.predict(path).contours(),
        lambda path: MapJob(get_model("gaze")).run(open_image(path), ".png"),
        lambda path: eyecatch.evaluate(path.parents[1], metrics="auc,nss,cc,sim,kl,ig"),
    ],
    ids=["overlay", "fog", "contours", "png", "evaluate"],
)
def test_peak_memory_is_below_one_float_map(directory, job, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # Each thread holds one strip.
    job(path := directory / "images/a.jpg")
    tracemalloc.start()  # It sees NumPy's arrays, and not Pillow's images.
    job(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.9 * FLOAT_MAP_BYTES
