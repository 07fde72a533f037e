"""The commands, on LIBSVM's and LIBLINEAR's model files."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.svm import SVC

liblinearutil = pytest.importorskip("liblinear.liblinearutil", reason="needs the peers extra")
svmutil = pytest.importorskip("libsvm.svmutil", reason="needs the peers extra")


def printed(result):
    assert result.status == 0, result
    return [float(line) for line in result.out.split()]


def test_predict_reads_their_models(run, rows, table):
    X, labels = rows
    y = np.unique(labels["three"], return_inverse=True)[1]
    dump_svmlight_file(X, y, "same", zero_based=False)
    dump_svmlight_file(X[:, :1], y, "narrower", zero_based=False)
    dump_svmlight_file(np.hstack([X, X[::-1]]), y, "wider", zero_based=False)
    table("same.csv", X, y)
    kernel, linear = svmutil.svm_train(y, X, "-q"), liblinearutil.train(y, X, "-q -B 1")
    svmutil.svm_save_model("kernel", kernel)
    liblinearutil.save_model("linear", linear)
    for name in ("narrower", "wider", "same"):
        file = svmutil.svm_read_problem(name)
        assert printed(run("predict kernel", name)) == svmutil.svm_predict(*file, kernel, "-q")[0]
        predicted, (percent, *_), _ = liblinearutil.predict(*file, linear, "-q")
        assert printed(result := run("predict linear", name)) == predicted
        assert f"accuracy {percent / 100:.4f}" in result.err
    assert printed(run("predict linear same.csv --label label")) == predicted


def test_export_numbers_text_labels(run, rows):
    run("fit two.csv -o model")
    assert "--numbered" in run("export model out --format liblinear").err
    assert "label 1  yes" in run("export model out --format liblinear --numbered").out
    theirs = liblinearutil.predict([], rows[0], liblinearutil.load_model("out"), "-q")[0]
    assert [["no", "yes"][int(x)] for x in theirs] == run("predict model two.csv").out.split()


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_libsvm_predicts_from_the_training_file_as_it_is_indexed(run, rows, kernel):
    X, labels = rows
    if kernel == "precomputed":
        X = np.column_stack([np.arange(36) + 1, X @ X.T])
    dump_svmlight_file(X[::-1], labels["two"][::-1] == "yes", "train", zero_based=True)
    run("fit train -o model --kernel", kernel)
    assert run("export model out").status == 0
    theirs = svmutil.svm_predict(
        *svmutil.svm_read_problem("train"), svmutil.svm_load_model("out"), "-q"
    )[0]
    assert printed(run("predict model train")) == printed(run("predict out train")) == theirs


def test_verify_reads_liblinear_s_regression(run, rows):
    X, y = rows[0], rows[1]["amounts"] + 2
    liblinearutil.save_model("model", liblinearutil.train(y, X, "-q -s 11 -e 1e-12 -B 1 -R"))
    dump_svmlight_file(X, y, "train", zero_based=False)
    result = run("verify train --model model -C 1")
    assert result.status == 0
    assert "-R" in result.out
    assert run("verify train --model model -C 1 --intercept penalized").status == 1


@pytest.mark.parametrize("classes", ["two", "three"])
def test_probabilities_from_their_models(run, rows, classes):
    X, y = rows[0], 5 - np.unique(rows[1][classes], return_inverse=True)[1]
    dump_svmlight_file(X, y, "train", zero_based=False)
    tools = {
        "kernel": (svmutil.svm_train, "-b 1", svmutil.svm_save_model, svmutil.svm_predict),
        "linear": (liblinearutil.train, "-s 0", liblinearutil.save_model, liblinearutil.predict),
    }
    for name, (train, option, save, predict) in tools.items():
        save(name, model := train(y, X, f"-q {option}"))
        theirs = np.array(predict(y, X, model, "-q -b 1")[2])[:, np.argsort(model.get_labels())]
        ours = run("predict --probabilities --json", name, "train").json["probabilities"]
        # With many classes, LIBSVM stops its coupling early.
        is_coupled = name == "kernel" and classes == "three"
        assert ours == pytest.approx(theirs, abs=5e-3 if is_coupled else 1e-6)
    svmutil.svm_save_model("kernel", svmutil.svm_train(y, X, "-q"))
    assert "-b 1" in run("predict --probabilities kernel train").err


def test_export_refuses_a_model_that_fills_cells(run):
    Path("gaps.csv").write_text("a,b,label\n1,2,0\n,3,1\n2,1,0\n4,5,1\n")
    run("fit gaps.csv --missing fill -o model")
    assert "fills missing cells" in run("export model out").err
    assert not Path("out").exists()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_solver_that_was_given_the_raw_rows(run, rows, kernel):
    X, y = rows[0], rows[1]["three"]
    machines = []
    for pair in combinations(np.unique(y), 2):
        own = np.flatnonzero(np.isin(y, pair))
        fit = SVC(kernel=kernel, gamma=0.5).fit(X[own], y[own])
        answer = {"support": own[fit.support_], "alpha": abs(fit.dual_coef_[0])}
        machines.append(answer | {"intercept": fit.intercept_, "classes": pair})
    Path("answer").write_text(json.dumps({"machines": machines}, default=np.ndarray.tolist))
    line = "verify three.csv --answer answer --standardize --json"
    result = run(line + " --gamma 0.5" * (kernel == "rbf"))
    assert [each["code"] for each in result.json["findings"]] == ["unstandardized"]
