import json
import shutil

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

import svmqp
from svmqp.testing import grade_folder, write_suite

ONE_INSTANCE = '{"format": "svmqp suite 1", "instances": [{%s}]}'


@pytest.fixture
def folder(tmp_path):
    write_suite(tmp_path, kernels=["polynomial", "rbf"])
    shutil.copytree(tmp_path / "optima", tmp_path / "answers", dirs_exist_ok=True)
    return tmp_path


def test_the_files_hold_the_suite_exactly_and_its_optima_pass(tmp_path):
    suite = write_suite(tmp_path / "new" / "suite", seed=2)
    root = tmp_path / "new" / "suite"
    entries = json.loads((root / "suite.json").read_text())["instances"]
    for instance, entry in zip(suite, entries, strict=True):
        svm, stem = instance.svm, root / "problems" / entry["name"]
        table = np.loadtxt(f"{stem}.csv", np.float32, delimiter=",", skiprows=1)
        X, y = load_svmlight_file(f"{stem}.libsvm", zero_based=False)
        assert np.array_equal(table, np.column_stack([svm.X, svm.y]))
        assert np.array_equal(table, np.column_stack([X.toarray(), y]))
        assert entry["C"] == svm.C
    assert entries[-1]["kernel"] == {"name": "rbf", "gamma": 0.5}
    report = grade_folder(root, root / "optima", tol=1e-9)
    assert report, report
    assert len(report) == len(suite)


def test_wrong_missing_and_unreadable_answers_fail(folder):
    assert grade_folder(folder)
    answers = folder / "answers"
    wrong = json.loads((answers / "rbf.json").read_text())
    (answers / "rbf.json").write_text(json.dumps(wrong | {"b": wrong["b"] + 0.01}))
    (answers / "polynomial.json").write_text("{")
    (answers / "rbf_far_from_origin.json").unlink()
    report = grade_folder(folder)
    assert [grade.outcome for grade in report] == ["error", "not_optimal", "error"]
    assert "not JSON" in report["polynomial"].error
    assert report.outcome == "not_optimal"


def test_writing_again_keeps_answers_and_other_files_are_left_alone(folder):
    write_suite(folder, kernels="rbf")
    assert grade_folder(folder)
    with pytest.raises(svmqp.InputError, match="other files"):
        write_suite(folder / "answers")
    with pytest.raises(svmqp.InputError, match="cannot be written"):
        write_suite(folder / "suite.json")


def test_no_answers_is_bad_input(folder):
    with pytest.raises(svmqp.InputError, match="no answers"):
        grade_folder(folder, folder / "elsewhere")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("suite.json", "[]"),
        ("suite.json", "nonsense"),
        ("suite.json", '{"format": "svmqp suite 1", "instances": []}'),
        ("suite.json", ONE_INSTANCE % '"name": "../a", "kernel": {}'),
        ("suite.json", ONE_INSTANCE % '"name": "rbf", "kernel": {"name": 3}'),
        ("problems/rbf.csv", "x1,label\n0,1\n1,-1\n"),
    ],
)
def test_a_damaged_suite_is_bad_input(folder, name, text):
    (folder / name).write_text(text)
    with pytest.raises(svmqp.InputError, match="not a whole suite"):
        grade_folder(folder)
