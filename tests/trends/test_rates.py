import numpy as np
import pytest
from scipy import stats

from tracelake.rates import false_discovery_rates, p_value, surprise, wilson_interval


def test_surprise_agrees_with_fishers_exact_test_far_into_the_tail():
    random = np.random.default_rng(0)
    total, other_total = (np.round(10 ** random.uniform(0.5, 4, 3000)) for _ in range(2))
    rate = 10 ** random.uniform(-3, 0, 3000)
    hits = random.binomial(total.astype(int), np.minimum(rate * random.uniform(1, 5, 3000), 1))
    other_hits = random.binomial(other_total.astype(int), rate)
    exact = stats.hypergeom.sf(hits - 1, total + other_total, hits + other_hits, total)
    matters = (exact < 0.1) & (exact > 1e-15)

    ratio = p_value(surprise(hits, total, other_hits, other_total))[matters] / exact[matters]

    assert matters.sum() > 500
    assert 0.7 < ratio.min() <= ratio.max() < 1.3


@pytest.mark.parametrize("counts", [(0, 0, 0, 0), (0, 10, 0, 10), (5, 5, 9, 9), (3, 10, 0, 0)])
def test_counts_that_show_no_rise_are_no_surprise(counts):
    assert p_value(surprise(*counts)) == 1


def test_intervals_and_q_values_agree_with_scipy():
    p_values = np.random.default_rng(0).random(40) ** 4
    assert false_discovery_rates(p_values) == pytest.approx(stats.false_discovery_control(p_values))
    for hits in (0, 7, 40):
        assert wilson_interval(hits, 40) == pytest.approx(
            stats.binomtest(hits, 40).proportion_ci(method="wilson")
        )
