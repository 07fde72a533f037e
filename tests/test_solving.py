"""Routes, statuses and errors of `solve` and `recover`."""

import pickle
import signal
import subprocess
import sys
import time
import warnings

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_breast_cancer

import svmqp
from svmqp import HardMargin, SoftMargin
from svmqp.builders.backends import BACKENDS
from svmqp.kernels import RBF
from svmqp.losses import Logistic
from svmqp.solving import capable_backends, solve_quietly

X, y = load_breast_cancer(return_X_y=True)
SMALL = SoftMargin([0, 1, 3, 5], [-1, -1, 1, 1], C=10)
LOGISTIC = SMALL.replace(loss=Logistic())


@pytest.mark.parametrize(
    ("svm", "arguments", "route"),
    [
        (SMALL, {}, ("ENGINE", "dual")),
        (SMALL, {"solver": "engine", "form": "dual"}, ("ENGINE", "dual")),
        (SMALL, {"form": "primal"}, ("CLARABEL", "primal")),
        (SMALL, {"solver": "osqp"}, ("OSQP", "primal")),
        (SMALL.replace(kernel=RBF(gamma=1)), {"solver": "OSQP"}, ("OSQP", "dual")),
        (LOGISTIC, {}, ("ENGINE", "primal")),
        (LOGISTIC, {"solver": "ENGINE", "form": "primal"}, ("ENGINE", "primal")),
        (LOGISTIC, {"form": "primal"}, ("CLARABEL", "primal")),
        (SMALL.replace(penalty="l1"), {}, ("ENGINE", "primal")),
    ],
)
def test_routes(svm, arguments, route):
    solution = svmqp.solve(svm, **arguments)
    assert (solution.solver, solution.form) == route
    assert (solution.raw is None) == (route[0] == "ENGINE")


@pytest.mark.parametrize(
    ("svm", "arguments", "message"),
    [
        (X, {}, "Expected an SVM"),
        (SMALL, {"form": "both"}, "form must be"),
        (SMALL, {"solver": None}, "solver must be a name"),
        (SMALL, {"tol": 0}, "tol"),
        (SMALL, {"time_limit": -1}, "time_limit"),
        (SMALL, {"start": [1, 2]}, "start"),
        (SMALL, {"solver": "ENGINE", "form": "primal"}, "the primal was asked for"),
        (SMALL, {"solver_options": {"max_iter": 1}}, "no solver_options"),
        (SMALL, {"solver": "OSQP", "solver_options": "fast"}, "must be a dict"),
        (SMALL, {"solver": "OSQP", "start": np.zeros(4)}, "Only the engine"),
        (SMALL.replace(loss=lambda r: r**4), {"solver": "ENGINE"}, "no dual QP"),
        (LOGISTIC, {"form": "dual"}, "no dual QP"),
    ],
)
def test_bad_arguments(svm, arguments, message):
    with pytest.raises(svmqp.InputError, match=message):
        svmqp.solve(svm, **arguments)


@pytest.mark.parametrize(
    ("svm", "arguments", "message", "status"),
    [
        (SMALL, {"solver": "NOPE"}, "'NOPE' is not installed.*CLARABEL", "not_installed"),
        (LOGISTIC, {"solver": "OSQP"}, "OSQP cannot take.*these can:.*CLARABEL", "unsupported"),
        (SMALL, {"solver": "PIQP", "solver_options": {"no": 1}}, "PIQP.*'no'", "solver_error"),
    ],
)
def test_a_backend_that_cannot_run_says_why(svm, arguments, message, status):
    with pytest.raises(svmqp.BackendError, match=message) as raised:
        svmqp.solve(svm, **arguments)
    assert pickle.loads(pickle.dumps(raised.value)).status == status


def test_capable_backends(declared_backends):
    assert declared_backends & set(capable_backends(LOGISTIC)) - {"ECOS"} == {"CLARABEL", "SCS"}
    assert capable_backends(LOGISTIC, "dual") == []
    assert "SCIPY" in capable_backends(SMALL.replace(penalty="l1"))
    assert "SCIPY" not in capable_backends(SMALL)


def test_a_false_infeasible_is_the_backends_error():
    thin = HardMargin([0, 1, 1.0001, 2], [-1, -1, 1, 1])
    with pytest.raises(svmqp.BackendError, match=r'OSQP says.*has an optimum.*"auto"') as raised:
        svmqp.solve(thin, "OSQP", "primal")
    assert "infeasible" in raised.value.status


def test_a_crash_is_named_and_no_other_solver_stands_in(monkeypatch):
    def crash(*args, **kwargs):
        raise ArithmeticError("overflow")

    monkeypatch.setattr("osqp.OSQP.solve", crash)
    with pytest.raises(svmqp.BackendError, match=r'OSQP failed \(overflow\).*solver="auto"'):
        svmqp.solve(SMALL, "OSQP")


def test_a_failed_solve_leaves_no_stale_answer():
    problem = svmqp.primal(SMALL)
    problem.solve(solver="CLARABEL")
    with pytest.raises(cp.SolverError):
        problem.solve(solver="SCIPY")
    with pytest.raises(svmqp.InputError, match="last solve failed"):
        svmqp.recover(problem)


@pytest.mark.parametrize("build", [svmqp.primal, svmqp.dual])
def test_unpolished_numbers_are_the_backends_own(build):
    problem = build(SoftMargin(X[:100] / X.std(axis=0), y[:100]))
    problem.solve(solver="OSQP", eps_abs=1e-3, eps_rel=1e-3, polishing=False)
    with pytest.warns(svmqp.NotOptimalWarning, match="OSQP's own numbers") as caught:
        own = svmqp.recover(problem, polish=False)
    assert caught[0].filename == __file__
    polished = svmqp.recover(problem)
    assert (own.status, polished.status) == ("optimal_inaccurate", "optimal")
    assert own.certificate.dual < polished.objective < own.certificate.primal
    alpha = problem.margin.dual_value if build is svmqp.primal else problem.alpha.value
    b = problem.b.value if build is svmqp.primal else -problem.balance.dual_value
    for solution in (own, own.raw, polished.raw):
        assert_array_equal(solution.alpha, alpha)
        assert (solution.b, solution.objective) == (b, problem.value)
    assert own.raw.status == polished.raw.status == "optimal"
    assert 0 < polished.raw.seconds < polished.seconds


def test_an_iteration_limit_is_polished_and_cvxpys_warning_stays_in():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        solution = svmqp.solve(SoftMargin(X, y), "OSQP", solver_options={"max_iter": 20})
    assert (solution.raw.status, solution.status) == ("user_limit", "optimal")


@pytest.mark.parametrize("backend", ["CLARABEL", "OSQP", "SCS", "HIGHS"])
def test_the_time_limit_reaches_the_backend(backend):
    rng = np.random.default_rng(0)
    svm = SoftMargin(
        rng.normal(size=(1500, 30)) * np.logspace(0, 3, 30), rng.integers(2, size=1500)
    )
    try:
        solution = solve_quietly(svm, backend, time_limit=0)
    except svmqp.BackendError as error:
        claim = error.status
    else:
        claim, optimum = solution.raw.status, svmqp.solve(svm).objective
        assert solution.status == "user_limit"
        assert solution.certificate.dual <= optimum <= solution.certificate.primal
    assert claim != "optimal"


def test_a_tolerance_of_the_users_own_is_kept_without_a_dual_qp():
    solution = svmqp.solve(SMALL.replace(penalty="l1"), "HIGHS", tol=1e-11)
    assert (solution.status, solution.certificate.tol) == ("optimal", 1e-11)


def test_highs_is_stopped_when_it_cycles():
    svm = svmqp.OneClass(np.random.default_rng(3).normal(size=(16, 2)) * 0.01 + 0.01)
    solution = svmqp.solve(svm, "HIGHS", "dual")
    assert solution.objective == pytest.approx(svmqp.solve(svm).objective, rel=1e-9)


def test_a_backend_with_no_row_still_works(monkeypatch):
    monkeypatch.delitem(BACKENDS, "PIQP")
    with pytest.warns(UserWarning, match="PIQP cannot be given a time_limit"):
        assert svmqp.solve(SMALL, "PIQP", time_limit=10).b == pytest.approx(2)


def test_a_start_may_be_a_solution_or_an_alpha():
    first = svmqp.solve(SMALL.replace(C=0.1))
    for start in (first, first.alpha):
        assert svmqp.solve(SMALL, start=start).objective == pytest.approx(0.5, rel=1e-12)
    with pytest.raises(svmqp.InputError, match="on 4 rows"):
        svmqp.solve(SoftMargin(X, y), start=first)


def test_a_stalled_backend_is_quiet_and_leaves_the_warning_filters_alone(monkeypatch):
    solve_quietly(SMALL, "CLARABEL")  # Importing a backend may add filters of its own.
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        monkeypatch.setattr(warnings, "filterwarnings", None)
        solution = svmqp.solve(SMALL, "CLARABEL", solver_options={"max_iter": 1, "verbose": True})
    assert (solution.raw.status, solution.status) == ("user_limit", "optimal")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_is_not_lost_to_a_backend_that_catches_it():
    script = """
import signal, sys, numpy as np, osqp, svmqp
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(300, 5)) * [1, 10, 1e2, 1e3, 1e4]
endless = {"eps_abs": 1e-300, "eps_rel": 1e-300, "max_iter": 2**31 - 1}
sys.setprofile(lambda frame, event, called: event == "c_call" and called.__name__ == "solve"
               and print("iterating", flush=True))
svmqp.solve(svmqp.SoftMargin(X, np.arange(300) % 2), "OSQP", solver_options=endless)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            assert process.stdout.readline() == "iterating\n"
            time.sleep(0.3)  # OSQP installs its handler once it has started.
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
        finally:
            process.kill()


def test_a_backends_options_choose_it_for_the_logistic_loss():
    assert svmqp.solve(LOGISTIC, solver_options={"max_iter": 200}).raw.solver == "CLARABEL"
