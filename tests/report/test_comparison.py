"""Ranges, the matching of regions across variants, and the wording of conclusions."""

import math

import numpy as np
import pytest
from scipy.stats import norm

import eyecatch
from eyecatch import Box, Size
from eyecatch.io.images import open_image
from eyecatch.report.analysis import Analysis, Measurement, ScreenAnalysis
from eyecatch.report.comparison import compare_variants, compute_difference
from eyecatch.report.designs import Design, Element
from eyecatch.report.elements import merge_elements
from eyecatch.report.findings import format_points, format_share, summarize_comparison
from eyecatch.report.focus import compute_focus_score, compute_half_area
from eyecatch.report.sensitivity import sample_shares

SCREEN = Box(0, 0, 1440, 900)


def make_measurement(name, share, *, kind="button", x=0, screen=0):
    """The share varies by 0.6 point either way under the perturbations."""
    element = Element(name, Box(x, 900 * screen, 100, 50), kind, prominence=1)
    shares = (share, *np.linspace(share - 0.006, share + 0.006, 12))
    return Measurement(element, screen, shares, frozenset({screen}), 2, None)


def compare_measurements(*variants):
    screens = [ScreenAnalysis(SCREEN, [])]
    return compare_variants(
        [
            Analysis(
                Design("", b"", label=label),
                Size(1440, 900),
                "design",
                7,
                screens,
                cells,
                [],
                [],
                0,
                0,
                None,
            )
            for label, cells in zip("ABC", variants, strict=False)
        ]
    )


def test_boxes_move_with_the_content_of_each_perturbed_copy():
    # A model that returns the brightness is invariant, so each share is the Gaussian's mass.
    y, x = np.mgrid[:600, :400] + 0.5
    blobs = sum(np.exp(-((x - 120) ** 2 + (y - top) ** 2) / (2 * 20**2)) for top in (100, 480))
    samples = sample_shares(
        open_image(blobs.astype(np.float32).clip(0, 1)),
        [Box(0, 0, 400, 300), Box(0, 300, 400, 300)],
        [Box(100, 80, 40, 40), Box(120, 400, 200, 200), Box(0, 280, 30, 42)],
        lambda copy: eyecatch.predict(copy, lambda pixels: pixels[..., 0]),
    )
    assert samples.shares[:, 0] == pytest.approx(0.99 * (2 * norm.cdf(1) - 1) ** 2, abs=0.01)
    assert samples.shares[:, 1] == pytest.approx(0.5, abs=0.01)
    assert [set(column) for column in samples.screen_indices.T] == [{0}, {1}, {0, 1}]


def test_difference_is_antisymmetric_and_within_its_range():
    opposite = {"more": "less", "less": "more", "no difference": "no difference"}
    rng = np.random.default_rng(0)
    for shares in rng.uniform(0.01, 0.05, (100, 2)):
        first, second = (make_measurement("", share, x=rng.integers(6)) for share in shares)
        forward, backward = compute_difference(first, second), compute_difference(second, first)
        assert forward.low == pytest.approx(-backward.high)
        assert forward.low <= forward.value <= forward.high
        assert opposite[forward.verdict] == backward.verdict


@pytest.mark.parametrize(("x", "verdict"), [(1, "more"), (8, "no difference")])
def test_shared_placement_noise_cancels_only_at_the_same_position(x, verdict):
    first, second = make_measurement("", 0.02), make_measurement("", 0.025, x=x)
    assert compute_difference(first, second).verdict == verdict


@pytest.mark.parametrize(
    ("shares", "headline"),
    [
        ([0.034], "The main button, “Buy”, gets 3.4% of the attention"),
        ([0.05, 0.02], "A gives the main button, “Buy”, more attention"),
        ([0.02, 0.02, 0.05], "C gives the main button, “Buy”, the most attention"),
        (
            [0.02, 0.0205],
            "No difference: the main button, “Buy”, gets about the same attention in A and B",
        ),
        (
            [0.02, 0.05, 0.049],
            "No clear winner: the main button, “Buy”, gets about the same attention in B and C",
        ),
        ([None, 0.02], "Only B has the main button, “Buy”"),
        ([None, None], "2 images, side by side"),
    ],
)
def test_headline_states_the_decision(shares, headline):
    comparison = compare_measurements(*([make_measurement("Buy", s)] if s else [] for s in shares))
    assert summarize_comparison(comparison).headline == headline


def test_button_below_the_first_screen_loses_despite_a_larger_share():
    comparison = compare_measurements(
        [make_measurement("Buy", 0.02)], [make_measurement("Buy", 0.4, screen=1)]
    )
    assert comparison.main.differences[1].verdict == "moved"
    assert summarize_comparison(comparison).headline.startswith("A shows the main button")


def test_regions_match_by_name_then_position_then_as_main_button():
    comparison = compare_measurements(
        [
            make_measurement("Buy", 0.1),
            make_measurement("Old", 0.3, kind="heading", x=500),
            make_measurement("Blog", 0.2, kind="link"),
        ],
        [
            make_measurement("blog", 0.2, kind="link", x=900),
            make_measurement("New", 0.3, kind="heading", x=510),
            make_measurement("Order", 0.1, x=700),
        ],
    )
    assert [row.name for row in comparison.rows] == ["Buy / Order", "Old / New", "Blog / blog"]


def test_region_replaces_the_element_with_its_box_and_names_become_unique():
    elements = [
        Element("Buy", Box(0, 0, 99, 50), "button", 7),
        *[Element("Offer", Box(0, 90, 9, 9), "link")] * 2,
    ]
    merged = merge_elements(elements, [("offer", Box(0, 0, 100, 50))])
    assert [(e.name, e.kind) for e in merged] == [
        ("offer", "button"),
        ("Offer (2)", "link"),
        ("Offer (3)", "link"),
    ]


def test_numbering_skips_existing_names():
    regions = [(name, Box(0, 0, 9, 9)) for name in ("Buy", "Buy", "buy (2)", "Buy")]
    names = [element.name for element in merge_elements([], regions)]
    assert names == ["Buy", "Buy (3)", "buy (2)", "Buy (4)"]


def test_small_shares_stay_distinct():
    shares = (0, 0.000004, 0.00004, 0.00052, 0.0013, 0.00996, 0.034, 0.0996, 0.5, 1)
    expected = "0% <0.001% 0.004% 0.052% 0.13% 1.0% 3.4% 10% 50% 100%"
    assert " ".join(map(format_share, shares)) == expected
    assert list(map(format_points, (0.012, -0.003, -1e-6))) == ["+1.2", "\N{MINUS SIGN}0.30", "0"]


def test_half_area_of_a_gaussian_matches_the_equation(scene):
    y, x = np.mgrid[-149.5:150, -149.5:150]
    saliency = eyecatch.predict(scene((300, 300)), lambda _: np.exp(-(x**2 + y**2) / (2 * 40**2)))
    assert compute_half_area(saliency) == pytest.approx(
        2 * math.pi * 40**2 * math.log(2) / 300**2, rel=0.04
    )


def test_focus_score_falls_with_the_half_area_and_needs_a_reference():
    model = eyecatch.Gaze(content_type="design")
    scores = [compute_focus_score(area, model) for area in np.linspace(0, 0.5, 50)]
    assert (scores[0], scores[-1], scores) == (100, 0, sorted(scores, reverse=True))
    assert compute_focus_score(0.1, eyecatch.get_model("sr")) is None
