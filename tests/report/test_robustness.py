import pandas as pd
import pytest

from robustbench_gnn.report.robustness import crossing, masking_signs, rauc


@pytest.mark.parametrize(
    ("curve", "wanted"),
    [
        ({0: 0.8, 0.15: 0.8}, 0.5),
        ({0: 0.8, 0.15: 0.6}, 0.25),
        ({0: 0.8, 0.15: 0.4}, 0.125),  # Below the MLP counts as 0.
        ({0: 0.8, 0.3: 0.4}, 0.25),  # It ends at 15%.
        ({0: 0.8, 0.05: 0.6}, 0.25),  # Or earlier, with the budgets.
    ],
)
def test_rauc_is_the_area_above_the_mlp(curve, wanted):
    assert rauc(pd.Series(curve), floor=0.6) == pytest.approx(wanted)


@pytest.mark.parametrize(("floor", "wanted"), [(0.9, 0), (0.65, 0.125), (0.4, None)])
def test_the_crossing_lies_between_two_budgets(floor, wanted):
    assert crossing(pd.Series({0: 0.8, 0.1: 0.7, 0.2: 0.5}), floor) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("at_5", "at_10", "signs"),
    [
        ([0.7, 0.71], [0.6, 0.61], []),
        ([0.7, 0.71], [0.73, 0.69], []),
        ([0.79, 0.78], [0.77, 0.78], ["does not clearly beat random"]),
        ([0.6, 0.61], [0.7, 0.7], ["does less harm at 10% than at 5%"]),
    ],
)
def test_only_a_failure_beyond_noise_is_a_sign(at_5, at_10, signs):
    def curves(*rows):
        return pd.DataFrame([[0.8, 0.8], *rows], [0, 0.05, 0.1])

    assert masking_signs(curves(at_5, at_10), curves([0.79, 0.79], [0.77, 0.77])) == signs
