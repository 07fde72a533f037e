import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import svmqp
from svmqp import InputError, SoftMargin
from svmqp.inputs import printable

X = [[0.0, 1.0], [1.0, 0.0], [3.0, 1.0], [5.0, 0.0]]
y = [-1, -1, 1, 1]


def with_cell(value):
    rows = np.array(X, dtype=object)
    rows[2, 1] = value
    return rows.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": with_cell(np.nan)}, "X has NaN at row 2, column 1"),
        ({"X": np.pad(with_cell(np.nan), ((0, 0), (0, 40_000)))}, "X has NaN at row 2, column 1"),
        ({"X": with_cell(np.inf)}, "X has infinity at row 2, column 1"),
        ({"X": sparse.csr_array(with_cell(np.nan))}, "X has NaN at row 2, column 1"),
        ({"X": np.ma.masked_equal(with_cell(7.0), 7.0)}, "X has NaN at row 2, column 1"),
        ({"X": with_cell(1e200)}, "row 2, column 1.*Rescale"),
        ({"X": with_cell("tall")}, "X, row 2, column 1 is 'tall'"),
        ({"X": pd.DataFrame(with_cell(None), dtype="Float64")}, "row 2, column 1"),
        ({"X": [[0, 1], [1], [2, 2], [3, 3]]}, "all of one length"),
        ({"X": np.array(X) * 1j}, "complex"),
        ({"X": np.zeros((4, 0))}, "not empty"),
        ({"X": np.zeros((4, 2, 2))}, "rows × features"),
        ({"y": [1, 1, 1, 1]}, "only one class"),
        ({"y": [0, 1, 2, 1]}, "3 classes.*row 2"),
        ({"y": [0, 1, 1]}, "y has 3 entries but X has 4 rows"),
        ({"y": [0, 0, np.nan, 1]}, "y has NaN at row 2"),
        ({"y": ["a", "a", np.nan, "b"]}, "y is missing.*row 2"),
        ({"y": pd.Series(["a", "a", None, "b"], dtype="string")}, "y is missing.*row 2"),
        ({"y": ["a", "a", 1, 1]}, "mixes text and numbers"),
        ({"y": np.ones((4, 2))}, "one entry for each row"),
        ({"C": 0}, "C must be a finite number greater than 0"),
        ({"C": -1}, "C must be"),
        ({"C": np.nan}, "C must be"),
        ({"C": np.inf}, "HardMargin"),
        ({"sample_weight": [1, -2, 1, 1]}, "sample_weight is negative at row 1"),
        ({"sample_weight": [0, 0, 1, 1]}, "one class with a positive weight"),
        ({"sample_weight": [0, 0, 0, 0]}, "zero for every row"),
        ({"class_weight": {2: 1.0}}, "class_weight names 2"),
        ({"class_weight": {1: -1.0}}, r"class_weight\[1\]"),
        ({"class_weight": "even"}, "balanced"),
        ({"kernel": "rbf"}, "svmqp.kernels"),
        ({"loss": "hinge"}, "svmqp.losses"),
        ({"intercept_mode": "fixed"}, "'free', 'none', 'penalized'"),
        ({"penalty": "l1", "kernel": svmqp.kernels.RBF(1)}, "explicit features"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        SoftMargin(**{"X": X, "y": y, **arguments})


def test_too_many_columns_are_refused_before_any_work():
    wide = sparse.csr_array(([1.0, 2.0], [0, 10**11], [0, 1, 2]), shape=(2, 10**12))
    with pytest.raises(svmqp.TooLargeError, match="empty columns"):
        SoftMargin(wide, [0, 1])


def test_repeated_sparse_entries_are_summed():
    repeated = sparse.coo_array(([1.0, 1.0, 2.0, 5.0], ([1, 2, 2, 3], [0, 0, 0, 0])), shape=(4, 1))
    assert svmqp.solve(SoftMargin(repeated, y, C=10)).w == pytest.approx([1])


def test_control_characters_are_spelt_out():
    assert printable("é\x1b[2J\n") == r"é\x1b[2J\n"


def test_an_error_keeps_its_setting_and_its_remedy_apart():
    with pytest.raises(InputError) as caught:
        SoftMargin(X, y, sample_weight=[1, 1])
    assert [setting.name for setting in caught.value.cause.settings] == ["sample_weight"]
    assert caught.value.remedies == ("Give one entry for each row.",)
