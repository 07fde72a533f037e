from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import svmqp
from svmqp.datafiles import read_training


def scores(run, line):
    return np.array(run(f"predict {line} --scores --json").json["scores"])


def test_labels_come_as_they_were_spelt(run, rows):
    run("fit line.txt -C 10 -o model")
    assert run("predict model line.txt") == (0, "-1\n-1\n+1\n+1\n", "accuracy 1.0000 (4 of 4)\n")
    Path("codes.csv").write_text("x,label\n0,01\n1,01\n3,2.0\n5,2.0\n")
    Path("new.csv").write_text("x\n9\n-9\n")
    run("fit codes.csv -o model")
    assert run("predict model new.csv") == (0, "2.0\n01\n", "")


def test_labels_that_name_no_class_give_no_score(run, rows, table):
    table("coded.csv", rows[0], (rows[1]["two"] == "yes").astype(int))
    run("fit two.csv -o model")
    result = run("predict model coded.csv")
    assert result.out == run("predict model two.csv").out
    assert "There is no score" in result.err


def test_labels_cannot_drive_the_terminal(run):
    red, bold = '"\x1b[31mtwo\nlines"', "[bold]a\xa0b\u200cc"
    Path("odd.csv").write_text(f"x,label\n0,{red}\n1,{red}\n3,{bold}\n5,{bold}\n", "utf-8")
    fitted = run("fit odd.csv --encoding utf-8 -o model")
    predicted = run("predict model odd.csv --encoding utf-8")
    assert "\x1b" not in fitted.out + fitted.err
    assert predicted.out.splitlines() == [r"\x1b[31mtwo\nlines"] * 2 + [bold] * 2


def test_scaling_is_saved_and_columns_are_matched_by_name(run, rows, table):
    X, y = rows[0] * [1, 1000], rows[1]["two"]
    table("train.csv", X, y)
    Path("new.csv").write_text("B,truth,a\n900,yes,1.5\n1900,no,0.2\n")
    run("fit train.csv --standardize --gamma 0.5 -o model")
    peer = make_pipeline(StandardScaler(), SVC(gamma=0.5, tol=1e-9)).fit(X, y)
    expected = peer.decision_function([[1.5, 900], [0.2, 1900]])
    assert scores(run, "model new.csv") == pytest.approx(expected, abs=1e-4)
    assert run("predict model new.csv --label truth --json").json["accuracy"] == 1
    assert run("predict model new.csv --label absent").status == 2


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--gamma 1",
        "--gamma 1 --standardize",
        "--gamma 1 --map landmarks",
        "--gamma 1 --map clipped",
    ],
)
def test_features_past_the_training_width_count(run, rows, options):
    X, y = rows[0], rows[1]["two"] == "yes"
    wider = np.c_[X, np.zeros(36), X[:, 0] - 1]
    dump_svmlight_file(X, y, "train", zero_based=False)
    dump_svmlight_file(wider, y, "test", zero_based=False)
    run(f"fit train {options} -o narrow")
    run(f"fit train {options} --features 4 -o wide")
    found = scores(run, "narrow test")
    assert found == pytest.approx(scores(run, "wide test"), abs=1e-6)
    if options == "--gamma 1":
        peer = SVC(gamma=1, tol=1e-9).fit(np.c_[X, np.zeros((36, 2))], y)
        assert found == pytest.approx(peer.decision_function(wider), abs=1e-4)
        (row,) = run("compare train --test test --gamma 1 --svm soft --solver auto --json").json
        assert row["score"] == pytest.approx(peer.score(wider, y))


def test_wide_sparse_rows_stay_sparse(run):
    X = sparse.random_array((40, 5000), density=0.01, format="csr", rng=0)
    dump_svmlight_file(X, np.arange(40) % 2, "train", zero_based=False)
    assert "not centred" in run("fit train --standardize --kernel rbf -o model").err
    model = svmqp.load("model")
    assert model.centre is None
    assert sparse.issparse(model.anchors)
    assert run("predict model train").out.split() == ["0", "1"] * 20


def test_a_model_saved_from_python(run, rows):
    X, y = rows
    solution = svmqp.solve(svmqp.SoftMargin(X, y["two"]))
    solution.save("model")
    assert run("predict model two.csv --label label").out.split() == solution.predict(X).tolist()


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("label", ["", "--label truth", "--label 2"])
def test_a_data_frame_s_model_is_matched_by_name(run, rows, version, label, save_as_format_1):
    X, y = rows[0], rows[1]["two"] == "yes"
    frame = pd.DataFrame(X, columns=["a", "b"])
    solution = svmqp.solve(svmqp.SoftMargin(frame, y, C=10))
    solution.save("model")
    if version == 1:
        save_as_format_1(replace(solution.model, metadata={"columns": ("a", "b")}), "model")
    frame.assign(truth=y)[["b", "truth", "a"]].to_csv("swapped.csv", index=False)
    found = run(f"predict model swapped.csv {label} --scores --json").json
    assert found["scores"] == pytest.approx(solution.scores)
    assert found.get("accuracy") == (np.mean(solution.predict(X) == y) if label else None)
    frame.assign(truth=y).rename(columns={"a": "c"})[["b", "truth", "c"]].to_csv("c", index=False)
    assert "'a'" in run(f"predict model c {label}").err


def test_python_trains_on_a_file_as_the_command_does(run):
    Path("train.tsv").write_text("a\tb\tlabel\n2,5\t1\t-1\n1\t0\t-1\n12.500\t3\t+1\n9.000\t1\t+1\n")
    Path("new.tsv").write_text("b\ta\n1\t9.800\n0\t1\n")
    file = read_training("train.tsv")
    steps = svmqp.Preparation.for_file(file, standardize=True)
    svmqp.solve(svmqp.SoftMargin(file.X, file.y, preparation=steps)).save("python")
    run("fit train.tsv --standardize -o command")
    assert Path("python").read_bytes() == Path("command").read_bytes()
    assert Path("python").read_bytes().count(b'"a"') == 1
    assert svmqp.load("command").preparation.read("new.tsv").X.tolist() == [[9800, 1], [1, 0]]
    assert run("predict python new.tsv").out.split() == ["+1", "-1"]


@pytest.mark.parametrize("options", ["", "--svm regression", "--missing fill"])
def test_rows_with_no_label_yet_are_predicted_too(run, options):
    Path("train.csv").write_text("x,label\n0,1\n1,1\n3,2\n5,2\n")
    Path("some.csv").write_text("x,label\n0,1\n1,\n3,NA\n5,2\n")
    run(f"fit train.csv {options} -o model")
    result = run("predict model some.csv")
    assert result.out == run("predict model train.csv").out
    assert "no label in 2 of 4 rows" in result.err
    assert run(f"fit train.csv {options} --test some.csv").status == 2 * ("fill" not in options)
    assert run("verify some.csv --model model").status == 2


@pytest.mark.parametrize("given", [pd.DataFrame, np.asarray])
@pytest.mark.parametrize("text", ["truth,colour,size\nyes,red,1\n", "yes,red,1\n"])
def test_one_row_of_categories_with_its_label_anywhere(run, given, text):
    X = pd.DataFrame({"colour": ["red", "blue"] * 2, "size": [1, 2, 3, 4]})
    steps = svmqp.Preparation(one_hot=True)
    svmqp.solve(svmqp.HardMargin(given(X), ["yes", "no"] * 2, preparation=steps)).save("model")
    Path("new.csv").write_text(text)
    assert run("predict model new.csv --label first --json").json["accuracy"] == 1


def test_a_data_frame_s_column_of_text_is_matched_by_name(run):
    frame = pd.DataFrame({"truth": list("xxyy"), "dna": ["aaaa", "aaac", "cccc", "ccca"]})
    svm = svmqp.SoftMargin(frame[["dna"]], frame["truth"], kernel=svmqp.kernels.Spectrum(2))
    svmqp.solve(svm).save("model")
    frame.to_csv("new.csv", index=False)
    assert run("predict model new.csv --label truth").out.split() == list("xxyy")
