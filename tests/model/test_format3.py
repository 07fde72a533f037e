"""These files must load for ever: never write them again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svmqp import load

FOLDER = Path(__file__).parent / "format3"


def test_a_missing_cell_takes_the_training_mean():
    rows = pd.DataFrame({"size": [np.nan, 1.0], "age": [3.0, np.nan]})
    assert load(FOLDER / "filled.svmqp").predict(rows) == pytest.approx([8 - 3.5, 2 - 1])


def test_the_first_class_wins_a_tie():
    # At 1, b beats a, a beats c, and c beats b by far the most.
    assert load(FOLDER / "tied.svmqp").predict([1]).tolist() == ["a"]


def test_libsvms_order_of_labels_and_its_probabilities():
    model, f = load(FOLDER / "imported.svmqp"), 1.5 * (1 - np.exp(-2.5)) - 0.25
    assert model.predict([[0, 1], [2, 0]]).tolist() == [7, 3]
    seven = model.predict_proba([[0, 1]])[0, model.classes.tolist().index(7)]
    assert seven == pytest.approx(1 / (1 + np.exp(-2 * f + 0.5)))
