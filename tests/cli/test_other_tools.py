"""The commands, on LIBSVM's and LIBLINEAR's model files."""

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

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
