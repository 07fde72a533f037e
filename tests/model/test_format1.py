"""These files must load for ever: never write them again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import svmqp
from svmqp import load
from svmqp.conventions import Pegasos
from svmqp.losses import HuberHinge
from svmqp.model.training import recorded_noun

FORMAT_1 = Path(__file__).parent / "format1"
POINTS = np.array([[0.0, 0.0], [1.0, 2.5], [-3.0, 0.5], [4.0, -1.0]])
# The rows that table.svmqp was fitted on, by the first release's command line.
PETS = pd.DataFrame({"height": [0, 1, 3, 5, 2, 4], "weight": [10, 30, 20, 50, 40, 15]})
SPECIES = ["cat", "cat", "dog", "dog", "cat", "dog"]


def test_rbf_with_scaling():
    model = load(FORMAT_1 / "rbf.svmqp")
    scaled = (POINTS - [1, -1]) / [2, 0.5]
    squares = ((scaled[:, None] - [[0, 1], [2, 0], [0, 6]]) ** 2).sum(axis=2)
    expected = np.exp(-0.25 * squares) @ [1.5, -2, 0.5] - 0.125
    assert model.decision_function(POINTS) == pytest.approx(expected, rel=1e-13)
    assert model.predict(POINTS).tolist() == ["yes", "yes", "yes", "no"]
    assert model.metadata == {"columns": ("height", "width")}


def test_sparse_one_against_one():
    model = load(FORMAT_1 / "pairs.svmqp")
    products = POINTS @ np.array([[1, 0], [0, 2], [-1, 0]]).T
    K = (0.5 * products + 1) ** 2 + 3 * products
    expected = K @ np.array([[-1, 1, 0], [-2, 0, 2], [0, -0.5, 0.5]]).T - [0.5, -1, 2]
    assert model.machine_scores(POINTS) == pytest.approx(expected, rel=1e-13)
    # At the origin each class has one vote, and the summed scores are −½, 3/2 and −1.
    assert model.predict(POINTS).tolist() == [20, 20, 30, 10]


def test_strings():
    model, words = load(FORMAT_1 / "spectrum.svmqp"), ["abab", "bca", "zz"]
    expected = [2 * w.count("ab") - w.count("ba") + 0.5 * w.count("ca") - 1 for w in words]
    assert model.predict(words).tolist() == expected


def test_clipped_landmarks():
    model = load(FORMAT_1 / "clipped.svmqp")

    def features(points):
        return np.tanh(0.5 * points @ np.array([[1, 1], [0, -2]]).T - 1)

    K = features(POINTS) @ features(np.array([[2, 0], [1, 3]])).T
    expected = K @ [0.5, -1.5] * 2 - 0.25
    assert model.decision_function(POINTS) == pytest.approx(expected, rel=1e-13)
    assert model.predict(POINTS).tolist() == np.where(expected >= 0, 1, -1).tolist()


def test_a_format_1_model_of_the_command_line_knows_its_problem():
    model = load(FORMAT_1 / "table.svmqp")
    kind, settings = recorded_noun(model.training)
    assert kind is svmqp.SoftMargin
    assert settings == {
        "C": Pegasos(0.1),
        "loss": HuberHinge(0.5),
        "intercept_mode": "penalized",
        "class_weight": {"cat": 0.5},
    }
    again = kind(PETS, SPECIES, preparation=svmqp.Preparation(standardize=True), **settings)
    assert model.decision_function(PETS) == pytest.approx(svmqp.solve(again).scores)
    assert model.centre == pytest.approx(PETS.mean())
    assert model.metadata.keys() == {"layout", "spellings", "training"}


def test_a_format_1_model_of_libsvm_text_takes_any_width():
    model = load(FORMAT_1 / "text.svmqp")
    rows = np.array([[1.0, 2.0, 3.0], [3.0, 0.0, 0.0]])
    anchors = np.pad(model.anchors.toarray(), ((0, 0), (0, 1)))
    K = np.exp(-0.5 * ((rows[:, None] - anchors) ** 2).sum(axis=2))
    expected = K @ model.coefs.T - model.offsets
    assert model.machine_scores(sparse.csr_array(rows)) == pytest.approx(expected)
    assert model.machine_scores(sparse.csr_array(rows[1:, :1])) == pytest.approx(expected[1:])
