import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import SVC

import svmqp
from svmqp import conventions, kernels, losses

pytestmark = pytest.mark.usefixtures("rows")


@pytest.mark.parametrize("route", ["", "--solver osqp --form dual", "--form primal"])
def test_an_optimum_known_by_hand(run, route):
    result = run(f"fit line.txt -C 10 --json {route}")
    record = result.json
    assert (result.status, record["status"], record["n_samples"]) == (0, "optimal", 4)
    assert [record["objective"], record["b"], *record["w"]] == pytest.approx([0.5, 2, 1])
    assert record["gap"] <= 1e-9


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--gamma 1/4", {"kernel": kernels.RBF(0.25)}),
        ("--sigma 2", {"kernel": kernels.RBF(1 / 8)}),
        (
            "--kernel poly --degree 2 --coef0 1 --gamma 1",
            {"kernel": kernels.Polynomial(2, coef0=1)},
        ),
        ("--kernel laplacian --gamma 2", {"kernel": kernels.Laplacian(2)}),
        ("--kernel chi-square --gamma 2", {"kernel": kernels.ChiSquare(2)}),
        ("--kernel intersection", {"kernel": kernels.Intersection()}),
        ("--gamma 1 --map landmarks", {"kernel": kernels.Landmarks(kernels.RBF(1))}),
        (
            "--kernel sigmoid --gamma 1 --coef0 -1 --map clipped",
            {"kernel": kernels.Clipped(kernels.Sigmoid(1, -1))},
        ),
        ("--lambda 0.1", {"C": conventions.Lambda(0.1)}),
        ("--convention pegasos --lambda 0.1", {"C": conventions.Pegasos(0.1)}),
        ("--convention inverse-c --lambda 4", {"C": 0.25}),
        ("--convention unhalved -C 4", {"C": 2}),
        ("--convention mean-loss -C 36", {"C": 0.5}),
        ("--loss huber --delta 0.5", {"loss": losses.HuberHinge(0.5)}),
        ("--loss pinball --tau 0.2", {"loss": losses.Pinball(0.2)}),
        ("--loss logistic --penalty l1", {"loss": losses.Logistic(), "penalty": "l1"}),
        (
            "--intercept penalized --intercept-scaling 0.1",
            {"intercept_mode": "penalized", "intercept_scaling": 0.1},
        ),
        ("--class-weight YES=3", {"class_weight": {"yes": 3}}),
        ("--class-weight balanced", {"class_weight": "balanced"}),
    ],
)
def test_options_state_the_problem_that_python_would(run, rows, options, arguments):
    X, y = rows
    expected = svmqp.solve(svmqp.SoftMargin(X, y["two"], **arguments)).objective
    assert run(f"fit two.csv --json {options}").json["objective"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("line", "state"),
    [
        (
            "two.csv --svm hard --gamma 9",
            lambda X, y: svmqp.HardMargin(X, y["two"], kernel=kernels.RBF(9)),
        ),
        ("two.csv --svm nu --nu 0.6", lambda X, y: svmqp.NuMargin(X, y["two"], 0.6)),
        ("two.csv --svm one-class --label 3 --nu 0.2", lambda X, y: svmqp.OneClass(X, 0.2)),
        (
            "amounts.csv --svm regression --epsilon 0.2",
            lambda X, y: svmqp.Regression(X, y["amounts"], 1, 0.2),
        ),
        (
            "amounts.csv --svm nu-regression -C 2",
            lambda X, y: svmqp.NuRegression(X, y["amounts"], 2),
        ),
    ],
)
def test_every_noun(run, rows, line, state):
    expected = svmqp.solve(state(*rows))
    assert run(f"fit {line} --json -o model").json["objective"] == pytest.approx(expected.objective)
    predicted = run(f"predict model {line.split()[0]} --json").json["predictions"]
    assert predicted == pytest.approx(expected.predict(rows[0]).tolist())


def test_many_classes_with_the_default_gamma_agree_with_scikit_learn(run, rows):
    X, y = rows
    record = run("fit three.csv --kernel rbf --json").json
    assert record["b"] == pytest.approx(SVC(tol=1e-9).fit(X, y["three"]).intercept_, abs=1e-4)
    assert len(run("fit three.csv --classes low,top --json").json["classes"]) == 2
    assert "3 machines" in run("fit three.csv --multi-class ovr").out


def test_a_weight_is_a_number_of_copies(run, rows, table):
    X, y = rows
    copies = np.arange(36) % 3
    np.savetxt("weights.txt", copies, "%d")
    table("copies.csv", np.repeat(X, copies, axis=0), np.repeat(y["two"], copies))
    weighted, copied = (
        run(f"fit {source} --standardize --kernel rbf --json").json
        for source in ("two.csv --weights weights.txt", "copies.csv")
    )
    assert weighted["objective"] == pytest.approx(copied["objective"])


def test_strings_and_gram_matrices(run, table):
    Path("dna.csv").write_text("sequence,label\naaaa,x\naaac,x\ncccc,y\nccca,y\n")
    run("fit dna.csv --kernel spectrum --kmer 2 -o model")
    assert run("predict model dna.csv").out.split() == list("xxyy")
    table("gram.csv", np.outer([0.0, 1, 3, 5], [0, 1, 3, 5]), "xxyy")
    assert run("fit gram.csv --kernel precomputed -C 10 --json").json["b"] == pytest.approx(2)


@pytest.mark.filterwarnings("default::svmqp.errors.NotOptimalWarning")
def test_an_uncertified_fit_says_so(run):
    line = "fit two.csv --solver osqp --no-polish --solver-option max_iter=5"
    result = run(line)
    assert result.status == 1
    assert "NOT CERTIFIED" in result.out
    assert "warning: The answer is not certified" in result.err
    assert run(line, "--json").json["status"] != "optimal"


def test_an_infinite_margin_is_null(run):
    Path("flat.txt").write_text("1 1:0\n-1 1:0\n1 1:0\n")
    assert run("fit flat.txt --json").json["margin"] is None


def test_the_hint_to_standardize(run, rows, table):
    table("wide.csv", rows[0] * [1, 1000], rows[1]["two"])
    assert "--standardize" in run("fit wide.csv").err
    assert "hint" not in run("fit wide.csv --standardize").err + run("fit two.csv").err


@pytest.mark.parametrize("output", ["two.csv", "link", "missing/model", ".", "-"])
def test_a_bad_output_is_refused_before_reading(run, output):
    os.link("two.csv", "link")
    before = Path("two.csv").read_bytes()
    result = run("fit two.csv --label nothing -o", output)
    assert result.status == 2
    assert repr(output) in result.err
    assert "nothing" not in result.err
    assert Path("two.csv").read_bytes() == before


def test_a_failed_fit_leaves_the_old_model(run):
    run("fit line.txt -o model")
    before, old = sorted(os.listdir()), Path("model").read_bytes()
    result = run("fit two.csv --svm hard -o model")
    assert result.status == 2
    assert "cannot be separated" in result.err
    assert "Use --svm soft" in result.err
    assert (sorted(os.listdir()), Path("model").read_bytes()) == (before, old)


def test_test_rows_of_other_classes_alone_are_refused(run, rows, table):
    table("test.csv", rows[0], ["mid"] * 36)
    assert "no row of the classes" in run("fit three.csv --classes low,top --test test.csv").err
