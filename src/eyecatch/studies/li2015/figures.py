"""Figs. 1 to 9: swapped spectra, filters, sampling, DFT templates and the model's internals."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

import eyecatch.spectrum as spectrum
from eyecatch._shared.types import Floats, Size
from eyecatch.datasets import Dataset
from eyecatch.evaluation.ground_truth import iterate_ground_truth
from eyecatch.io.images import open_image
from eyecatch.metrics import fixation_density
from eyecatch.ops.normalize import normalize_min_max, to_uint8
from eyecatch.report.contact_sheet import draw_contact_sheet, render_plane
from eyecatch.studies.figures import PANEL_SIZE, draw_panels, render_planes, select_examples
from eyecatch.studies.li2015.table1 import FORMS, Filter, load_image_pair
from eyecatch.studies.records import Figure, Part, Table, Value, judge_comparisons
from eyecatch.zoo.li2015 import GRID, PATCH, POST_GAINS, PRE_GAINS, Li2015

_SMALL_SIZE = Size(96, 96)


def draw_swapping(toronto: Dataset) -> Iterator[Part]:
    """Draw Fig. 1."""
    rows = []
    for sample in select_examples(toronto, 3):
        image, density = (np.asarray(im.resize((128, 128))) for im in load_image_pair(sample))
        image_spectrum, density_spectrum = spectrum.transform([image, density])
        planes = {"image I": image, "density G": density}
        planes["A_G with P_I"] = spectrum.to_map(spectrum.swap(density_spectrum, image_spectrum))
        planes["A_I with P_G"] = spectrum.to_map(spectrum.swap(image_spectrum, density_spectrum))
        rows.append(render_planes(planes, sample.size.with_longer_side(260)))
    caption = "Maps from one image's amplitude (A) and the other's phase (P), as in Table 1."
    yield Figure(caption, draw_panels(rows))


def draw_candidate_filters() -> Iterator[Part]:
    """Draw Fig. 2."""
    gains = {}
    for kind, forms in FORMS.items():
        for form in forms:
            candidate = Filter(kind, form, (0.4, 0.3) if kind == "band-pass" else (0.3,))
            gains[f"{form} {kind}"] = np.fft.fftshift(candidate.compute_gains(PANEL_SIZE.width))
    yield (
        "The paper gives no formulas. With D the distance from DC (1 at the corner), the Gaussian "
        "low-pass is exp(-D²/2e²), and the high-pass 1 minus that. The notched band-pass is the "
        "textbook's exp(-((D² - c²)/Dw)²), and the plain one exp(-(D - c)²/2(w/2)²)."
    )
    caption = "Gains, with DC in the middle: cutoff e = 0.3; center c = 0.4 and width w = 0.3."
    yield Figure(caption, draw_panels([render_planes(gains)]))


def draw_sampling(toronto: Dataset) -> Iterator[Part]:
    """Draw Fig. 3."""
    size = toronto[0].size.with_longer_side(300)
    points_by_sample = {
        truth.sample: [points * np.divide(size, truth.sample.size) for points in truth.li_points]
        for truth in iterate_ground_truth(toronto, seed=0)
    }
    panels = []
    for index, name in enumerate(("all positives", "all negatives")):
        points = np.concatenate([pair[index] for pair in points_by_sample.values()])
        panels.append((name, render_plane(fixation_density(points, size, size.width / 34), size)))
    for sample in select_examples(toronto, 2):
        image = Image.fromarray(open_image(sample.path).to_array(size))
        for points, color in zip(points_by_sample[sample], ("lime", "yellow"), strict=True):
            for point in points.tolist():
                ImageDraw.Draw(image).circle(point, 2.5, color, "black")
        panels.append(("", image))
    yield (
        "Positives are the fixated pixels. Negatives are as many fixations of other images, drawn "
        "with a fixed seed, and at least two sigmas of the density's blur from every positive "
        "(the paper gives no distance). Samples of all images are pooled before scoring."
    )
    yield Figure("Positives (green) and negatives (yellow).", draw_panels([panels]))


def draw_template_contrasts() -> Iterator[Part]:
    """Draw Figs. 4 and 5, and check Eq. 9 against the FFT."""
    yield Figure(
        "Eq. 8's templates for (u, v) = (2, 1). Each part of the coefficient is the image's "
        "sum under one template minus its sum under the other.",
        draw_panels([render_planes(spectrum.templates(PANEL_SIZE, 2, 1)._asdict())]),
    )
    rows = []
    for v in (0, 1, 2, 4):
        pairs = {u: spectrum.templates((GRID, GRID), u, v) for u in (0, 1, 2, 3, 4, 6, 8, 12, 16)}
        signed = {f"({u}, {v})": t.real_positive - t.real_negative for u, t in pairs.items()}
        rows.append([(name, _render_patch((1 + plane) / 2)) for name, plane in signed.items()])
    caption = "The real part's two templates, in white and black, at rising frequencies."
    yield Figure(caption, draw_contact_sheet(rows))
    image = np.random.default_rng(0).random((GRID, GRID))
    contrasts = [spectrum.template_contrast(image, u, v) for v, u in np.ndindex(image.shape)]
    error = Value(float(np.abs(contrasts - spectrum.transform(image).ravel()).max()))
    text = "Each Fourier coefficient is two contrasts between templates (to 1e-9)"
    yield judge_comparisons("Eq. 9", text, {"largest difference from the FFT": error}, -1, 1e-9)


def draw_channels(test: Dataset) -> Iterator[Part]:
    """Draw Figs. 6 and 8."""
    model, channel_rows, spectrum_rows = Li2015(full_resolution=True), [], []
    for sample in select_examples(test, 3):
        pixels = model.load_input(open_image(sample.path))
        channels = model.compute_stages(pixels)["channels"]
        panels = render_planes({str(n): plane for n, plane in enumerate(channels, 1)}, _SMALL_SIZE)
        channel_rows.append([("image", Image.fromarray(pixels).resize(_SMALL_SIZE)), *panels])
        before = spectrum.transform(channels[0])
        after = spectrum.rectify(before * PRE_GAINS)
        planes = {
            "channel 1": channels[0],
            "amplitude": _to_log_amplitude(np.abs(before)),
            "band-passed": _to_log_amplitude(np.abs(before * PRE_GAINS)),
            "modulus in space": np.sqrt(spectrum.to_map(after)),
            "amplitude after N(.)": _to_log_amplitude(np.abs(after)),
        }
        spectrum_rows.append(render_planes(planes))
    yield Figure("Fig. 6: the coefficient maps of the ICA channels.", draw_panels(channel_rows))
    yield Figure("Fig. 8: the modulus in space makes a new spectrum.", draw_panels(spectrum_rows))


def draw_model_filters() -> Iterator[Part]:
    """Draw Figs. 7 and 9."""
    gains = {"pre-filter": np.fft.fftshift(PRE_GAINS), "post-filter": np.fft.fftshift(POST_GAINS)}
    caption = "Fig. 7: the band-pass filters, with DC in the middle."
    yield Figure(caption, draw_panels([render_planes(gains)]))

    model = Li2015()
    bank, templates = model.weights.arrays["bank"], model.weights.arrays["templates"]
    # Eq. 12 leaves a template's scale free, and the modulus its overall phase.
    templates = (templates / templates[:, 1:2, 1:2]).real
    positive, negative = templates.clip(0, 1), (-templates).clip(0, 1)
    rows = {
        "ICA filter": [normalize_min_max(row).reshape(PATCH, PATCH, 3) for row in bank],
        "template": list(1 - np.stack([negative, positive + negative, positive], axis=-1)),
        "window": [normalize_min_max(window) for window in model.windows],
    }
    panels = [[(k * (n == 0), _render_patch(p)) for n, p in enumerate(rows[k])] for k in rows]
    yield Figure(
        "Fig. 9: each channel's ICA filter; its learned template (real part, red above 0 and blue "
        "below); and the window in space that the template amounts to.",
        draw_contact_sheet(panels),
    )
    yield (
        "Convolving a spectrum with a template multiplies the image by the template's transform. "
        "So a phase filter is a fixed window, the same for every image. The learned windows peak "
        "in the middle: they are a center prior, learned from the fixations."
    )
    surrounds = np.delete(templates.reshape(len(templates), -1), 4, axis=1)
    inner = model.windows[:, GRID // 4 : -GRID // 4, GRID // 4 : -GRID // 4]
    statistics = {
        "mean of the surround": surrounds.mean(axis=1),
        "its largest size": np.abs(surrounds).max(axis=1),
        "window's share in the middle quarter": inner.sum((1, 2)) / model.windows.sum((1, 2)),
    }
    cells = {
        k: {str(n): Value(float(x)) for n, x in enumerate(statistics[k], 1)} for k in statistics
    }
    yield Table("The templates, each scaled to a center of 1", cells)
    means, maxima, _ = ({f"channel {n}": row[n] for n in row} for row in cells.values())
    yield judge_comparisons(
        "Sec. 5.2", "Templates have a negative mean surround", means, -np.inf, 0
    )
    text = "Their surround is weak (no coefficient above half the center)"
    yield judge_comparisons("Sec. 5.2", text, maxima, high=0.5)


def _to_log_amplitude(amplitude: Floats) -> Floats:
    """Return the logarithm of ``amplitude``, with DC in the middle."""
    return np.log(np.fft.fftshift(amplitude) + 1e-4 * amplitude.max() + 1e-30)


def _render_patch(values: Floats) -> Image.Image:
    """Render gray or RGB ``values`` in [0, 1] with nearest-neighbor scaling."""
    return Image.fromarray(to_uint8(values)).resize(_SMALL_SIZE, Image.Resampling.NEAREST)
