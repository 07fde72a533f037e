import multiprocessing
import os
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from numba import njit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score

import svmqp
from svmqp.conventions import Lambda
from svmqp.errors import InputError
from svmqp.kernels import Custom, Precomputed
from svmqp.losses import Logistic

X, y = np.array([[0.0], [1], [2], [6]]), np.array([-1, -1, 1, 1])
# By hand: w = ⅓, b = 1, and the objective is 17/36.
SOFT = svmqp.SoftMargin(X, y, C=0.25)
BACKENDS = ["OSQP", *(["ECOS"] if find_spec("ecos") else []), "CLARABEL"]


@pytest.fixture(scope="module")
def study():
    cap = 0.25
    svms = {
        "soft": SOFT,
        "lambda": SOFT.replace(C=Lambda(0.5)),
        "logistic": SOFT.replace(loss=Logistic()),
        "l1": SOFT.replace(C=10, penalty="l1"),
        "capped": svmqp.Variant(SOFT, lambda p: p.extend(constraints=[p.w <= cap])),
        "overlap": svmqp.HardMargin([0, 1, 2], [1, -1, 1]),
    }
    calls = []
    comparison = svmqp.compare(
        *svms.values(),
        names=svms,
        forms={"lambda": "primal"},
        test=([[2.5], [3.5], [9], [0]], [1, 1, 1, -1]),
        progress=lambda *call: calls.append(call),
    )
    rows = {name: [row for row in comparison if row.name == name] for name in svms}
    return rows | {"all": comparison, "calls": calls}


def test_every_form_and_solver_reaches_the_optimum(study):
    pairs = [(name, form) for form in ("primal", "dual") for name in BACKENDS]
    assert [(row.solver, row.form) for row in study["soft"]] == [("ENGINE", "dual"), *pairs]
    for row in study["soft"]:
        assert (row.status, row.n_support, row.score, row.error) == ("optimal", 4, 0.75, None)
        assert (row.objective, row.margin) == pytest.approx((17 / 36, 3), rel=1e-9)
        assert row.solution.svm is SOFT


def test_a_backends_own_answer_is_measured(study):
    for row in study["soft"][1:]:
        raw = row.solution.raw
        assert (row.seconds, row.raw_status, row.raw_gap) == (raw.seconds, raw.status, raw.gap)
        assert row.w_distance == pytest.approx(abs(3 * raw.w[0] - 1), abs=1e-14)
        assert row.b_distance == pytest.approx(abs(raw.b - 1), abs=1e-14)
    assert max(row.w_distance for row in study["soft"]) > 1e-12


def test_a_convention_shows_its_objective_and_the_equivalent_C(study):
    assert {row.form for row in study["lambda"][1:]} == {"primal"}
    for row in study["lambda"]:
        assert row.C == 0.25
        assert row.stated_objective == pytest.approx(0.5 / 9 + (1 / 3 + 4 / 3) / 4, rel=1e-9)
    assert "λ‖w‖² + (1/n) Σζ = 0.4722222222; equivalent C = 0.25" in str(study["all"])


def test_svms_without_a_dual_go_to_the_backends_that_take_them(study):
    assert [row.solver for row in study["logistic"]] == ["ENGINE", *BACKENDS[1:]]
    peer = LogisticRegression(C=0.25, tol=1e-12).fit(X, y)
    for name, w in {"logistic": peer.coef_[0, 0], "l1": 2, "capped": 0.25}.items():
        row = study[name][-1]
        assert (row.solver, row.status) == ("CLARABEL", "optimal")
        assert (row.w_distance is not None) == (name != "l1")
        assert row.solution.w[0] == pytest.approx(w, rel=1e-4)
        assert {row.form for row in study[name]} == {
            "primal",
            "dual" if name == "capped" else "primal",
        }


def test_overlapping_classes_are_rows_too(study):
    assert len(study["overlap"]) == len(study["soft"])
    assert {(row.status, row.solution) for row in study["overlap"]} == {("infeasible", None)}


def test_progress_hears_of_every_row(study):
    rows = study["all"].rows
    assert study["calls"] == [(row, done, len(rows)) for done, row in enumerate(rows, 1)]


@pytest.fixture
def new_children():
    """Other tests may have left joblib's processes waiting for more work."""
    before = set(multiprocessing.active_children())
    return lambda: set(multiprocessing.active_children()) - before


def test_a_crash_and_a_hang_do_not_end_the_table(new_children):
    svms = [
        svmqp.Variant(SOFT, lambda p: os._exit(3), name="crash"),
        svmqp.Variant(SOFT, lambda p: time.sleep(600), name="hang"),
        SOFT,
    ]
    options = {"forms": "primal", "time_limit": 1}
    crash, hang, fine = svmqp.compare(*svms, solvers="clarabel", **options)
    assert (crash.status, hang.status, fine.status) == ("solver_error", "user_limit", "optimal")
    assert "crashed" in crash.error
    assert "stopped" in hang.error
    assert not new_children()


def test_ctrl_c_leaves_no_worker(new_children):
    workers = []

    def interrupt(*_):
        workers.extend(new_children())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        svmqp.compare(SOFT, solvers=["NO_SUCH_SOLVER"], progress=interrupt)
    assert [worker.is_alive() for worker in workers] == [False]


def test_a_script_needs_no_main_guard(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import sys, svmqp\n"
        "svm = svmqp.SoftMargin([0, 1], [0, 1], loss=lambda r: (r**2))\n"
        "rows = svmqp.compare(svm, solvers=['OSQP', 'NO_SUCH_SOLVER'])\n"
        "print(*[row.status for row in rows], 'cvxpy' in sys.modules)\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout == "optimal solver_error optimal solver_error False\n"


def test_a_timed_solve_has_no_compiling_and_no_cached_kernel_values():
    calls = []

    def kernel(A, B):
        calls.append(len(A))
        if len(calls) == 2:  # The warm-up was the first call.
            njit(lambda: 1)()
        return A @ B.T

    svm = SOFT.replace(kernel=Custom(kernel))
    (row,) = svmqp.compare(svm, solvers="auto")
    assert row.objective == pytest.approx(17 / 36)
    # One whole matrix each for the warm-up, the attempt that compiled, and the timed attempt.
    assert calls == [4, 4, 4]


def test_a_variant_with_no_optimum_is_a_row_that_says_which():
    infeasible = svmqp.Variant(SOFT, lambda p: p.extend([p.b >= 1, p.b <= 0]))
    unbounded = svmqp.Variant(SOFT, lambda p: p.extend(cost=99 * p.b))
    rows = svmqp.compare(infeasible, unbounded, solvers="auto").rows
    assert [row.status for row in rows] == ["infeasible", "unbounded"]


def test_a_kernel_that_fails_on_the_test_rows_does_not_end_the_table():
    picky = SOFT.replace(kernel=Custom(lambda A, B: A @ B.T if A.max() < 9 else 1 / 0))
    failed, fine = svmqp.compare(picky, SOFT, solvers="ENGINE", test=([[10]], [1]))
    assert "division by zero" in failed.error
    assert fine.score == 1


def test_default_names_differ():
    hard = svmqp.HardMargin(X, y)
    variant = svmqp.Variant(SOFT, lambda p, k: p, {"k": 2}, name="same")
    rows = svmqp.compare(hard, SOFT, SOFT, variant, solvers="ENGINE").rows
    names = ["HardMargin", "SoftMargin(C=0.25)", "SoftMargin(C=0.25) #2", "same, k=2"]
    assert [row.name for row in rows] == names
    assert rows[-1].objective == pytest.approx(rows[1].objective, rel=1e-9)


def test_each_svm_can_have_its_own_test_set():
    svms = svmqp.Regression(X, y), svmqp.SoftMargin(X @ X.T, y, C=0.25, kernel=Precomputed())
    test = {"line": (X + 1, y), "gram": (X @ X.T, y)}
    line, gram = svmqp.compare(*svms, names=test, solvers="ENGINE", test=test)
    assert line.score == pytest.approx(r2_score(y, line.solution.predict(X + 1)))
    assert gram.score == 0.75


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": ["a", "b"]}, "a name of its own"),
        ({"solvers": []}, "one or more strings"),
        ({"forms": ["kernel"]}, "'primal', 'dual'"),
        ({"forms": {"typo": "dual"}}, "names 'typo'"),
        ({"test": X}, "a pair"),
        ({"test": (np.ones((4, 2)), y)}, "columns must match"),
        ({"test": (X, y[:2])}, "2 entries"),
        ({"test": (X, [0, 0, 1, 1])}, "the label 0"),
        ({"time_limit": -1}, "time_limit"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        svmqp.compare(SOFT, **options)


@pytest.mark.parametrize("svms", [(), (X,)])
def test_no_svm(svms):
    with pytest.raises(InputError, match="such as SoftMargin"):
        svmqp.compare(*svms)


def test_a_test_frame_is_matched_by_column_name():
    frame = pd.DataFrame({"signal": X[:, 0], "constant": 0.0})
    test = frame[["constant", "signal"]], y
    (row,) = svmqp.compare(svmqp.SoftMargin(frame, y, C=10), solvers=["ENGINE"], test=test)
    assert row.score == 1
