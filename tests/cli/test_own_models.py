"""`verify` on the models that `fit` and `tune` save, and `tune`'s scaling."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import svmqp


@pytest.mark.parametrize(
    "line",
    [
        "fit line.txt -C 10",
        "fit line.txt --gamma 1 --standardize",
        "fit two.csv --lambda 0.1 --gamma 1 --loss squared-hinge --class-weight yes=3",
        "fit two.csv --gamma 1 --map landmarks",
        "fit two.csv --gamma 1 --solver clarabel --form primal",
        "fit three.csv --gamma 1 --standardize",
        "fit three.csv --multi-class ovr",
        "fit three.csv --svm nu --nu 0.3 --gamma 1 --classes low,top",
        "fit amounts.csv --svm nu-regression --gamma 1",
        "fit two.csv --svm one-class --label label --gamma 1",
        "tune two.csv --kernel linear,rbf --loss hinge,huber -C 0.01,3 --standardize --folds 2",
        "tune three.csv --lambda 0.01,10 --gamma 1 --folds 2",
    ],
)
def test_a_saved_model_is_optimal_until_it_is_changed(run, rows, line):
    assert run(f"{line} -o model").status == 0
    check = f"verify {line.split()[1]} --model model"
    assert run(check).status == 0
    model = svmqp.load("model")
    replace(model, coefs=model.coefs * 0.9).save("model")
    assert run(check).status == 1


def test_a_model_is_held_to_its_own_problem_and_rows(run, rows, table, save_as_format_1):
    X, labels = rows
    Path("weights").write_text("1\n2\n" * 18)
    table("moved.csv", X + 1, labels["two"])
    run("fit two.csv --gamma 1 -C 2 --weights weights -o model")
    assert run("verify two.csv --model model --weights weights").status == 0
    assert run("verify two.csv --model model --weights weights -C 20").status == 1
    assert "trained with --weights" in run("verify two.csv --model model").err
    assert "does not belong" in run("verify moved.csv --model model --weights weights").err
    svmqp.solve(svmqp.SoftMargin(X, labels["two"])).save("model")
    assert run("verify two.csv --model model --label label").status == 0
    save_as_format_1(svmqp.load("model"), "model")
    assert "Give its -C, or its --nu" in run("verify two.csv --model model --label label").err
    assert run("verify two.csv --model model --label label -C 1").status == 0


def test_folds_are_shuffled_and_standardised_by_their_training_rows(run, rows, table):
    X, y = rows[0].copy(), rows[1]["amounts"]
    X[0, 0] = 1000  # Held out, it would flatten its feature if it had a say in the scaling.
    table("far.csv", X, y.tolist())
    result = run("tune far.csv --svm regression -C 1 --gamma 0.5 --standardize --folds 3 --json")
    pipeline = make_pipeline(StandardScaler(), SVR(gamma=0.5, tol=1e-9))
    expected = np.mean(cross_val_score(pipeline, X, y, cv=KFold(3, shuffle=True, random_state=0)))
    assert result.json["best"]["validation_score"] == pytest.approx(expected, abs=1e-5)
