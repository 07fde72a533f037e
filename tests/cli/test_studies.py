import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

pytestmark = pytest.mark.usefixtures("rows")
PNG = b"\x89PNG"


def fits_the_screen(result):
    return result.out and max(map(len, result.out.splitlines())) <= 80


def test_compare_with_no_data(run):
    found = run("compare --json").json
    solvers = {"ENGINE", "OSQP", "CLARABEL", *["ECOS"] * bool(find_spec("ecos"))}
    for name in ("hard margin", "soft margin", "kernel dual"):
        assert {row["solver"] for row in found if row["name"] == name} == solvers
    for row in found:
        expected = 255157.8785 if row["name"] == "hard margin" else 26.52545516
        assert row["objective"] == pytest.approx(expected, rel=1e-9)


def test_compare_lists_and_many_classes(run):
    line = "compare three.csv --test three.csv --kernel linear,rbf --gamma 1,2 --solver engine"
    found = run(line, "--json").json
    assert len({row["name"] for row in found}) == 9
    assert all(row["status"] == "optimal" and row["score"] > 0.6 for row in found)
    assert fits_the_screen(run(line, "--plot", "times.png"))
    assert Path("times.png").read_bytes().startswith(PNG)


def test_tune_agrees_with_scikit_learn(run, rows):
    X, y = rows
    line = "tune three.csv -C 1,10 --gamma 0.5,2 --folds 3 --no-shuffle"
    record = run(line, "--json", "-o", "model").json
    expected = [
        cross_val_score(SVC(C=C, gamma=g, tol=1e-9), X, y["three"], cv=3).mean()
        for g in (0.5, 2)
        for C in (1, 10)
    ]
    assert [row["validation_score"] for row in record["rows"]] == pytest.approx(expected)
    assert record["best"]["validation_score"] == pytest.approx(max(expected))
    assert len(run("predict model three.csv").out.split()) == 36
    assert fits_the_screen(run(line, "--plot", "grid.png"))
    assert Path("grid.png").read_bytes().startswith(PNG)


def test_tune_varies_other_arguments_and_keeps_failed_cells(run):
    found = run("tune two.csv --svm nu --nu 1,0.6 --shuffle 1 --json").json["rows"]
    assert {row["nu"]: row["status"] for row in found} == {0.6: "optimal", 1: "failed"}
    assert fits_the_screen(run("tune two.csv --loss hinge,huber --lambda 0.1,0.012345678"))


@pytest.mark.parametrize(("b", "status", "codes"), [(2, 0, []), (-2, 1, ["b_sign"])])
def test_verify_an_answer(run, b, status, codes):
    Path("answer.json").write_text(json.dumps({"alpha": [0, 0.5, 0.5, 0], "b": b}))
    line = "verify line.txt --answer answer.json -C 10"
    result = run(line, "--json")
    assert (result.status, [found["code"] for found in result.json["findings"]]) == (status, codes)
    assert fits_the_screen(run(line, "--plot", "rows.svg"))


def test_verify_can_be_inconclusive(run):
    Path("answer.json").write_text(json.dumps({"alpha": [0] * 36}))
    assert run("verify two.csv --answer answer.json --gamma 1 --time-limit 0").status == 3


@pytest.mark.parametrize("kind", ["-s 0 -c 10", "-s 2 -n 0.5", "-s 3 -c 10"])
def test_verify_a_libsvm_model(run, kind):
    svmutil = pytest.importorskip("libsvm.svmutil", reason="needs the peers extra")
    y, X = svmutil.svm_read_problem("line.txt")
    svmutil.svm_save_model("model", svmutil.svm_train(y, X, f"{kind} -t 0 -e 1e-9 -q"))
    assert run("verify line.txt --model model").status == 0
    if kind.startswith("-s 0"):
        assert run("verify line.txt --model model -C 0.01").status == 1


def test_a_suite_is_written_and_graded(run):
    assert run("verify --write-suite suite --kernel rbf --json").json["instances"][0] == "rbf"
    assert run("verify --suite suite").status == 2
    shutil.copytree("suite/optima", "mine")
    assert run("verify --suite suite --answers mine").status == 0
    Path("mine/rbf.json").write_text("{")
    result = run("verify --suite suite --answers mine")
    assert result.status == 1
    assert fits_the_screen(result)


def test_a_plot_is_in_the_file_s_units(run, rows, table):
    table("far.csv", rows[0] * 100 + 5000, rows[1]["two"])
    assert run("plot far.csv --standardize -C 1,10 -o panels.svg").status == 0
    assert Path("panels.svg").read_text(encoding="utf-8").count("<!-- 5100 -->") >= 2
    assert "as --columns" in run("plot amounts.csv --svm regression -o a.png").err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("two.csv --standardize --kernel rbf", "support vector"),
        ("three.csv -C 1,10", "C=10"),
        ("amounts.csv --svm regression --columns B", "f(x)"),
        ("two.csv --kind path -C 0.1,1 --show margin", "margin"),
        ("--kind losses --loss hinge,logistic", "Logistic"),
    ],
)
def test_plot(run, line, words):
    assert run(f"plot {line} -o picture.svg").status == 0
    assert words in Path("picture.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("folds", [3, 4])
def test_tune_names_the_score_of_a_fold_with_one_row(run, folds):
    record = run(f"tune line.txt --svm regression -C 1 --folds {folds} --json").json
    assert record["scoring"] == "neg_mean_squared_error"


def test_the_usual_costs_are_tried_for_any_convention_that_has_one(run):
    line = "tune line.txt --convention lambda,unhalved --lambda 1 --folds 2 --json"
    assert len(run(line).json["rows"]) == 1 + 5
