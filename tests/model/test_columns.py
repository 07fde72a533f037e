"""Named columns are matched by name, wherever the model came from."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svmqp

FORMAT_1 = Path(__file__).parent / "format1"
# The rows that table.svmqp was fitted on, by the first release's command line.
PETS = pd.DataFrame({"height": [0, 1, 3, 5, 2, 4], "weight": [10, 30, 20, 50, 40, 15]})
SPECIES = ["cat", "cat", "dog", "dog", "cat", "dog"]


def reloaded(model, folder):
    model.save(folder / "model")
    return svmqp.load(folder / "model")


@pytest.fixture(params=["noun", "many classes", "estimator", "saved", "format 1"])
def model(request, tmp_path):
    soft = svmqp.solve(svmqp.SoftMargin(PETS, SPECIES, C=10)).model
    return {
        "noun": lambda: soft,
        "many classes": lambda: (
            svmqp.solve(svmqp.describe(svmqp.SoftMargin, PETS, [*"aabbcb"])).model
        ),
        "estimator": lambda: svmqp.SVC(kernel="linear").fit(PETS, SPECIES).model_,
        "saved": lambda: reloaded(soft, tmp_path),
        "format 1": lambda: svmqp.load(FORMAT_1 / "table.svmqp"),
    }[request.param]()


def test_order_case_and_further_columns_change_nothing(model):
    expected, swapped = model.decision_function(PETS.to_numpy()), PETS[["weight", "height"]]
    assert not np.allclose(model.decision_function(swapped.to_numpy()), expected)
    extra = swapped.assign(id=7)
    for frame in (
        swapped,
        swapped.rename(columns=str.title),
        extra,
        extra.rename(columns={"id": 0}),
    ):
        assert np.array_equal(model.decision_function(frame), expected)
    assert model.decision_function(swapped.iloc[2]) == pytest.approx(expected[2:3])


@pytest.mark.parametrize("names", [["weight", "length"], ["height", "height"], ["weight", 1]])
def test_a_missing_or_doubled_column_is_refused(model, names):
    with pytest.raises(svmqp.InputError, match="column 'height'"):
        model.predict(PETS.set_axis(names, axis=1))


def test_numbers_as_names_count_unless_they_are_positions():
    years = PETS.set_axis([2020, 2021], axis=1)
    model = svmqp.solve(svmqp.SoftMargin(years, SPECIES, C=10)).model
    assert model.predict(years[[2021, 2020]]).tolist() == SPECIES
    assert model.predict(pd.DataFrame(years.to_numpy())).tolist() == SPECIES
