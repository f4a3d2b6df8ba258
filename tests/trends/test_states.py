import numpy as np
import pytest

from tracelake.query.trends.states import STEPS, judge_states


def states(hits, analysed):
    """Takes days oldest first."""
    hits, analysed = np.broadcast_arrays(np.atleast_2d(hits), analysed)
    newest_first = (np.pad(days[:, ::-1], ((0, 0), (0, STEPS - days.shape[1]))) for days in (hits, analysed))
    return judge_states(*(days.astype(float) for days in newest_first))["state"]


@pytest.mark.parametrize(
    ("percentages", "state"),
    [
        ([2] * 14 + [10] * 7, "escalating"),
        ([2] * 20 + [15], "escalating"),
        ([0] * 18 + [5] * 3, "new"),
        ([10] * 14 + [2] * 7, "fading"),
        ([10] * 7 + [0] * 10 + [10] * 4, "regressed"),
        ([10] * 7 + [0] * 45 + [10] * 2, "regressed"),
        ([2] * 15 + [40] + [2] * 5, "steady"),
        ([2] * 10 + [10] * 50, "steady"),
        ([0] * 20 + [1], "steady"),
        ([100] * 21, "steady"),
    ],
)
def test_a_history_gets_its_state(percentages, state):
    assert states(percentages, 100).item() == state


def test_a_small_drift_in_heavy_traffic_is_steady():
    assert states([10_000] * 14 + [11_000] * 7, 100_000).item() == "steady"


@pytest.mark.parametrize("rate", [0.002, 0.03, 0.4])
def test_constant_rates_under_changing_traffic_are_nearly_always_steady(rate):
    random = np.random.default_rng(0)
    analysed = random.integers(10, 400, (1000, 35))
    assert (states(random.binomial(analysed, rate), analysed) != "steady").mean() < 0.02
