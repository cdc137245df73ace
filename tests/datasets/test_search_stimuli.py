import pytest

from eyecatch.datasets.search_stimuli import draw_search_display


@pytest.mark.parametrize("seed", range(20))
def test_conjunction_display_has_equal_counts_of_both_orientations(seed):
    roles = draw_search_display("conjunction", seed).roles
    assert roles.count("target") == 1
    assert 1 + roles.count("same orientation") == roles.count("distractor")
