import json
from itertools import combinations

import numpy as np
import pytest
from sklearn import svm as peers

import svmqp
from svmqp.testing import (
    PROBLEMS,
    assert_optimal,
    check_solver,
    grade_folder,
    instances,
    write_suite,
)

FURTHER = PROBLEMS[1:]
PEERS = {"soft": "SVC", "nu": "NuSVC", "regression": "SVR", "nu-regression": "NuSVR"}


def libsvm(svm, ignoring=()):
    if isinstance(svm, svmqp.ManyClasses):
        pairs = zip(combinations(svm.classes.tolist(), 2), svm.machines(), strict=True)
        return {"machines": [{"classes": list(p)} | libsvm(m.svm) for p, m in pairs]}
    model = getattr(peers, PEERS.get(svm.registered_name, "OneClassSVM"))(kernel="precomputed")
    known = model.get_params().keys() - set(ignoring)
    model.set_params(**{name: svm.settings[name] for name in known & svm.settings.keys()})
    rows = np.flatnonzero(svm.sample_weight)
    weights = None if "sample_weight" in ignoring else svm.sample_weight[rows]
    model.fit(svm.kernel(svm.X[rows]), None if svm.y is None else svm.y[rows], weights)
    alpha = np.zeros(svm.n_samples)
    alpha[rows[model.support_]] = model.dual_coef_[0]
    return {"alpha": alpha if svm.task == "regression" else abs(alpha), "b": -model.intercept_[0]}


def wrong_b(svm):
    solution = svmqp.solve(svm)
    return {"alpha": solution.alpha, "b": solution.b + (svm.X.max() > 100)}


@pytest.mark.parametrize("seed", range(3))
def test_the_engine_finds_what_was_planted(seed):
    for instance in instances(seed, problems=FURTHER):
        objective = sum(svmqp.solve(each.svm).objective for each in instance.svm.machines())
        assert objective == pytest.approx(instance.objective, rel=1e-9), instance.name
        assert np.array_equal(np.float32(instance.svm.X), instance.svm.X), instance.name


def test_default_libsvm_solves_all_but_the_problem_that_it_lacks():
    report = check_solver(libsvm, problems=FURTHER, kkt_tol=1e-3)
    assert [(grade.name, grade.verdict.codes) for grade in report.failures] == [
        ("no_intercept", ("free_intercept",))
    ]


def test_ignored_weights_are_caught():
    report = check_solver(
        lambda svm: libsvm(svm, ("class_weight", "sample_weight")), problems="weights", kkt_tol=1e-3
    )
    assert not any(grade.passed for grade in report)
    assert report["class_weights"].verdict.codes == ("class_weight",)


def test_the_files_state_each_problem(tmp_path):
    suite = write_suite(tmp_path, problems=FURTHER)
    index = json.loads((tmp_path / "suite.json").read_text())
    assert index["format"] == "svmqp suite 2"
    assert all("svm" in entry for entry in index["instances"])
    report = grade_folder(tmp_path, tmp_path / "optima", tol=1e-9)
    assert (report.outcome, len(report)) == ("optimal", len(suite))


def test_a_baseline_leaves_only_regressions(tmp_path):
    first = check_solver(wrong_b, kernels="rbf")
    assert [grade.name for grade in first.regressions] == ["rbf_far_from_origin"]
    (path := tmp_path / "known.json").write_text(json.dumps(first.to_dict()))
    for baseline in (first, path, ["rbf_far_from_origin"]):
        report = check_solver(wrong_b, kernels="rbf", baseline=baseline)
        assert report
        assert (len(report.failures), "(known)" in repr(report)) == (1, True)
    report = check_solver(wrong_b, kernels="rbf", baseline=["rbf"])
    assert not report
    assert "optimal (fixed)" in repr(report)
    assert "not in the baseline: rbf_far_from_origin" in report.title


@pytest.mark.parametrize("text", ["{", "{}", "3", '"rbf"', "[1]", '{"instances": [1]}'])
def test_a_bad_baseline(tmp_path, text):
    (tmp_path / "known.json").write_text(text)
    with pytest.raises(svmqp.InputError, match="baseline"):
        check_solver(wrong_b, baseline=tmp_path / "known.json")


@pytest.mark.parametrize("chosen", [{"problems": "x"}, {"problems": "nu", "kernels": "polynomial"}])
def test_a_bad_choice_of_problems(chosen):
    with pytest.raises(svmqp.InputError, match="problems"):
        instances(**chosen)


def test_a_failing_test_shows_the_whole_report(caplog):
    report = check_solver(wrong_b, kernels="rbf")
    assert caplog.messages == [repr(report)]
    with pytest.raises(AssertionError) as raised:
        assert_optimal(report)
    assert str(raised.value) == repr(report)
