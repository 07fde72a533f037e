"""Runs that would lose a file or give a wrong answer, if the defaults were careless."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import SVC

import svmqp
from svmqp.kernels import Precomputed

pytestmark = pytest.mark.usefixtures("rows")


@pytest.mark.parametrize(
    "line",
    [
        "fit line.txt -o two.csv",
        "fit line.txt -o book.zip",
        "tune line.txt -o two.csv",
        "tune line.txt --plot notes.svg",
        "compare line.txt --plot notes.svg",
        "verify line.txt --answer two.csv --plot notes.svg",
        "plot line.txt -o notes.svg",
    ],
)
def test_an_output_does_not_replace_another_kind_of_file(run, line):
    Path("notes.svg").write_text("How to write <svg>")
    with zipfile.ZipFile("book.zip", "w") as archive:
        archive.write("two.csv")
    output = Path(line.split()[-1])
    before = output.read_bytes()
    result = run(line)
    assert (result.status, output.read_bytes()) == (2, before)
    assert "is not replaced" in result.err


@pytest.mark.parametrize("output", ["model", "a.png", "a.svg", "a.pdf"])
def test_an_output_replaces_an_empty_file_and_its_own_kind(run, output):
    Path(output).touch()
    line = "fit line.txt" if output == "model" else "plot --kind losses --loss hinge"
    assert [run(line, "-o", output).status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("command", ["fit", "tune", "compare", "plot -o a.png"])
def test_amounts_are_not_taken_for_classes(run, command):
    result = run(f"{command} amounts.csv")
    assert result.status == 2
    assert "--svm regression" in result.err
    assert "--exact-labels" in result.err


def test_many_classes_can_be_insisted_on(run):
    Path("codes.txt").write_text("".join(f"{7 * n} 1:{n}\n" for n in range(12)))
    assert run("fit codes.txt").status == 2
    assert len(run("fit codes.txt --exact-labels -C 100 -o model --json").json["classes"]) == 12
    assert "accuracy 1.0" in run("predict model codes.txt").err


def test_the_polynomial_kernel_is_scaled_like_the_others(run, rows):
    X, y = rows[0], rows[1]["two"]
    run("fit two.csv --kernel poly -o model")
    expected = SVC(kernel="poly", tol=1e-9).fit(X, y).decision_function(X)
    assert svmqp.load("model").decision_function(X) == pytest.approx(expected, abs=1e-2)


def test_redirected_output_is_utf_8(run):
    Path("pets.csv").write_text("x,label\n0,猫\n1,猫\n3,犬\n5,犬\n", encoding="utf-8")
    run("fit pets.csv -o model")
    line = [sys.executable, "-m", "svmqp", "predict", "model", "pets.csv"]
    shown = subprocess.check_output(line, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert shown.decode().split() == list("猫猫犬犬")


def write_kernel_rows(name, rows):
    """Each row is a label, what index 0 holds, and x, against the training points 1, 2, 4, 6."""
    lines = (f"{y} 0:{s} 1:{x} 2:{2 * x} 3:{4 * x} 4:{6 * x}\n" for y, s, x in rows)
    Path(name).write_text("".join(lines))


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_libsvm_s_precomputed_layout(run, order):
    rows = [(-1, 1, 1), (-1, 2, 2), (1, 3, 4), (1, 4, 6)]
    write_kernel_rows("train", [rows[at] for at in order])
    write_kernel_rows("test", [(-1, 0, 0.5), (1, "?", 7)])
    stated = "train --kernel precomputed -C 10"
    assert run(f"fit {stated} -o model").status == 0
    assert run("predict model test --scores --json").json["scores"] == pytest.approx([-2.5, 4])
    assert run("verify train --model model").status == 0
    K = np.outer([1, 2, 4, 6], [1, 2, 4, 6])
    svmqp.solve(svmqp.HardMargin(K, [-1, -1, 1, 1], kernel=Precomputed())).save("python")
    assert run("predict python test --scores --json").json["scores"] == pytest.approx([-2.5, 4])
    assert run(f"tune {stated} --folds 2 --json").json["best"]["train_score"] == 1
    compared = run(f"compare {stated} --test test --solver engine --json").json
    assert {row["score"] for row in compared} == {1}


def test_a_cost_is_its_row_s_weight(run):
    Path("costs").write_text("-1 1:0\n-1 cost:3 1:2\n1 1:1\n1 cost:2 1:3\n")
    Path("copies").write_text("-1 1:0\n" + "-1 1:2\n" * 3 + "1 1:1\n" + "1 1:3\n" * 2)
    weighted, copied = (
        run(f"fit {name} -o {name}.model --json").json for name in ("costs", "copies")
    )
    assert weighted["objective"] == pytest.approx(copied["objective"])
    assert run("verify costs --model costs.model").status == 0
