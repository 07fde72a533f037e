"""Test scores, files of predictions, ranges in grids, and the hint at a grid's edge."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import svmqp
from svmqp.model.evaluation import evaluate
from svmqp.tuning.grid import grid_range


@pytest.mark.parametrize("name", ["two", "three"])
def test_fit_gives_the_confusion_matrix_of_a_test_file(run, rows, table, name):
    X, y = rows[0], np.roll(rows[1][name], 1).astype(object)
    y[0] = "zebra"
    table("test.csv", X, y)
    found = run(f"fit {name}.csv --test test.csv -o model --json").json["test"]
    predicted = svmqp.load("model").predict(X)
    expected = metrics.confusion_matrix(y, predicted)
    assert (found["classes"], found["confusion"]) == (sorted(set(y)), expected.tolist())
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(y, predicted))
    printed = [line.split() for line in run(f"fit {name}.csv --test test.csv").out.splitlines()]
    recall = metrics.recall_score(y, predicted, average=None)[0]
    assert [found["classes"][0], *map(str, expected[0]), f"{recall:.4f}"] in printed


def test_a_regression_gets_its_errors(run, rows):
    X, y = rows[0], rows[1]["amounts"]
    found = run("fit amounts.csv --svm regression --test amounts.csv -o model --json").json["test"]
    f = svmqp.load("model").predict(X)
    expected = {
        "n_samples": 36,
        "r2": metrics.r2_score(y, f),
        "rmse": metrics.root_mean_squared_error(y, f),
        "mae": metrics.mean_absolute_error(y, f),
    }
    assert found == pytest.approx(expected)


def test_many_classes_are_listed_with_their_usual_mistake():
    X = y = np.arange(14)
    scored = evaluate(svmqp.solve(svmqp.describe(svmqp.HardMargin, X, y)), [5, 5, 3], [3, 3, 3])
    assert ["3", "3", "0.3333", "1.0000", "5", "(2)"] in map(str.split, str(scored).splitlines())


def test_probabilities_are_those_of_logistic_regression(run, rows):
    X, y = rows[0], rows[1]["two"]
    run("fit two.csv --loss logistic -o model")
    assert run("predict model two.csv --probabilities -o out.csv").out == ""
    found, peer = pd.read_csv("out.csv"), LogisticRegression(tol=1e-10).fit(X, y)
    assert list(found) == ["prediction", "probability no", "probability yes"]
    assert found.iloc[:, 1:].to_numpy() == pytest.approx(peer.predict_proba(X), abs=1e-6)
    run("fit two.csv -o model")
    assert "--loss logistic" in run("predict model two.csv --probabilities").err


@pytest.mark.parametrize("options", ["", "--scores", "--json"])
def test_predictions_replace_only_predictions(run, rows, options):
    run("fit three.csv -o model")
    line = f"predict model three.csv {options}"
    assert [run(f"{line} -o {name}").status for name in ["out", "out.csv"] * 2] == [0] * 4
    assert Path("out").read_text() == run(line).out
    for name in ("model", "three.csv", "two.csv", "line.txt"):
        before = Path(name).read_bytes()
        assert (run(f"{line} -o {name}").status, Path(name).read_bytes()) == (2, before)


def test_labels_stay_text_in_a_table_and_dropped_rows_keep_their_place(run):
    Path("train.csv").write_text('a,label\n0,=A1\n1,=A1\n5,"x, y"\n6,"x, y"\n')
    Path("new.csv").write_text("a\n0\nNA\n6\n")
    run("fit train.csv -o model")
    run("predict model new.csv --missing drop -o out.csv")
    assert Path("out.csv").read_text() == 'prediction\n\'=A1\n""\n"x, y"\n'
    found = run("predict model new.csv --missing drop --json").json
    assert found["predictions"] == ["=A1", None, "x, y"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("2^-5..2^15", [2.0**power for power in range(-5, 16)]),
        ("2^-3..2^2:2", [0.125, 0.5, 2]),
        ("1e-5..0.01", [1e-5, 1e-4, 1e-3, 1e-2]),
        ("10^-1..10^1", [0.1, 1, 10]),
        ("1..100", [1, 10, 100]),
        ("1..10:3", [1, 4, 7, 10]),
    ],
)
def test_ranges(text, values):
    assert grid_range(text) == values


@pytest.mark.parametrize(
    "text",
    [
        "2^3..2^1",
        "2^1..3^2",
        "2^1..8",
        "0.1..0.5",
        "1..",
        "1..2..3",
        "1..3:0",
        "2^1..2^9999",
        "2..999",
    ],
)
def test_what_is_no_range_is_refused(run, text):
    result = run(f"tune none.csv -C {text}")
    assert result.status == 2
    assert repr(text) in result.err


def test_a_best_cell_on_the_edge_gets_a_hint(run, rows):
    result = run("tune two.csv -C 2^-11..2^1:6 --folds 2 --json")
    assert [row["C"] for row in result.json["rows"]] == [2**-11, 2**-5, 2]
    assert "2 is the largest -C tried" in result.err
    svm = svmqp.SoftMargin(rows[0], rows[1]["two"])
    assert "2 is the largest C tried" in str(svmqp.tune(svm, C="2^-11..2^1:6", cv=2))
    kernels = [svmqp.kernels.RBF(gamma) for gamma in (1e-6, 1, 1e6)]
    assert svmqp.tune(svm, kernels=kernels, cv=2).hints == []
    assert "1 is the least gamma" in svmqp.tune(svm, kernels=kernels[1:], cv=2).hints[0]


@pytest.mark.parametrize("truth", [[1, 2], [1, 2, 3, 4], [[3, 0]]])
def test_a_ranking_is_not_scored_against_other_rows(truth):
    ranking = svmqp.solve(svmqp.Ranking([0, 1, 2], [[2, 0]]))
    with pytest.raises(svmqp.InputError, match=r"X has 3 rows|numbered from 0 to 2"):
        evaluate(ranking, [0, 1, 2], truth)
