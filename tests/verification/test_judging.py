import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import sparse

from svmqp import (
    HardMargin,
    InputError,
    NuMargin,
    NuRegression,
    OneClass,
    Regression,
    SoftMargin,
    solve,
    verify,
)
from svmqp.kernels import RBF, Linear, Precomputed
from svmqp.kernels.formula_tiles import FormulaTiles
from svmqp.losses import HuberHinge, LeastSquares, Pinball, SquaredHinge

LINE = SoftMargin([0, 1, 3, 5], ["a", "a", "b", "b"], C=10)
ALPHA = [0, 0.5, 0.5, 0]

NOUNS = {
    "hard": lambda X, y, **k: HardMargin(X + 4 * y[:, None], y, **k),
    "soft": lambda X, y, **k: SoftMargin(X, y, 2.0, **k),
    "weighted": lambda X, y, **k: SoftMargin(X, y, sample_weight=np.arange(len(y)) % 3, **k),
    "none": lambda X, y, **k: SoftMargin(X, y, intercept_mode="none", **k),
    "penalized": lambda X, y, **k: SoftMargin(X, y, intercept_mode="penalized", **k),
    "squared": lambda X, y, **k: SoftMargin(X, y, loss=SquaredHinge(), **k),
    "huber": lambda X, y, **k: SoftMargin(X, y, loss=HuberHinge(0.5), **k),
    "pinball": lambda X, y, **k: SoftMargin(X, y, loss=Pinball(0.3), **k),
    "least squares": lambda X, y, **k: SoftMargin(X, y, loss=LeastSquares(), **k),
    "nu": lambda X, y, **k: NuMargin(X, y, 0.65, **k),
    "regression": lambda X, y, **k: Regression(X, X[:, 0] + y, **k),
    "nu regression": lambda X, y, **k: NuRegression(X, X[:, 0] + y, **k),
    "one class": lambda X, y, **k: OneClass(X, 0.33, **k),
}


def forms(solution, dtype=np.float64):
    """Every way in which the same answer can be handed over."""
    alpha, b = {"alpha": solution.alpha.astype(dtype)}, {"b": dtype(solution.b)}
    vectors = [alpha]
    if hasattr(solution, "w"):
        w = {"w": solution.w.astype(dtype)}
        vectors += [w, alpha | w]
    return [vector | offset for vector in vectors for offset in ({}, b)]


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.4)], ids=repr)
@pytest.mark.parametrize("name", NOUNS)
def test_every_noun_in_every_form(lab, name, kernel):
    svm = NOUNS[name](*lab.blobs(1), kernel=kernel)
    solution = solve(svm)
    for form in forms(solution):
        verdict = verify(svm, **form)
        assert verdict.optimal
        assert verdict.suboptimality < 1e-9
        assert verdict.weight_distance < 1e-6 * solution.norm
        assert verdict.kkt_violations.max() < 1e-8
        assert not len(verdict.differing_rows)
    for form in forms(solution, np.float32):
        assert verify(svm, **form, precision="float32")
        spoilt = {key: value * (1 if key == "b" else 0.98) for key, value in form.items()}
        verdict = verify(svm, **spoilt, precision="float32")
        assert verdict.outcome == "not_optimal"
        assert verdict.findings


def test_measures_agree_with_arithmetic_by_hand():
    verdict = verify(LINE, alpha=[0, 0.4, 0.4, 0], b=2.5)
    # w = 0.8, so f = (−2.5, −1.7, −0.1, 1.5), against an optimum of ½.
    assert verdict.primal_error == pytest.approx((0.32 + 10 * 1.1 - 0.5) / 0.5)
    assert verdict.dual_error == pytest.approx((0.5 - (0.8 - 0.32)) / 0.5)
    assert verdict.suboptimality == verdict.primal_error
    assert verdict.weight_distance == pytest.approx(0.2)
    assert verdict.offset_distance == pytest.approx(0.5)
    assert verdict.kkt_violations == pytest.approx([0, 0.7, 1.1, 0])
    assert verdict.worst_rows.tolist() == [2, 1]
    assert verdict.differing_rows.tolist() == [2]
    assert not verdict


def test_distance_in_feature_space(lab):
    X, y = lab.blobs(0)
    K, signs = lab.rbf(X, 0.3), 2.0 * y - 1
    loose, exact = (lab.smo(K, signs, 1.0, tol)[0] for tol in (0.1, 1e-11))
    difference = (loose - exact) * signs
    for svm in (SoftMargin(X, y, kernel=RBF(0.3)), SoftMargin(K, y, kernel=Precomputed())):
        distance = verify(svm, alpha=loose).weight_distance
        assert distance == pytest.approx(np.sqrt(difference @ K @ difference), rel=1e-6)


def test_a_loose_solver_can_look_perfect_on_the_dual_alone(lab):
    X, y = lab.blobs(0)
    alpha, b = lab.smo(lab.rbf(X, 0.3), 2.0 * y - 1, 10.0, tol=1e-3)
    for precision in ("float64", "float32"):
        verdict = verify(
            SoftMargin(X, y, 10, kernel=RBF(0.3)), alpha=alpha, b=b, precision=precision
        )
        assert verdict.dual_error < 1e-6 <= verdict.tolerances.primal < verdict.primal_error
        assert verdict.codes == ("not_converged",)


@settings(max_examples=25)
@given(st.floats(0, 1), st.floats(0, 1))
def test_every_optimal_alpha_is_accepted(middle, other):
    svm = SoftMargin([[x, z] for x in (0, 2) for z in range(3)], [0, 0, 0, 1, 1, 1], C=10)
    alpha = [share / 2 for m in (middle, other) for share in ((1 - m) / 2, m, (1 - m) / 2)]
    verdict = verify(svm, alpha=alpha, b=1)
    assert verdict.optimal
    assert verdict.weight_distance < 1e-9


@pytest.mark.parametrize(("b", "distance"), [(-0.5, 0), (0.9, 0), (1, 0), (1.25, 0.25), (-1, 0.5)])
def test_every_optimal_b_is_accepted(b, distance):
    verdict = verify(SoftMargin([0, 1], [0, 1], C=0.5), alpha=[0.5, 0.5], intercept=-b)
    assert verdict.optimal == (distance == 0)
    assert verdict.offset_distance == pytest.approx(distance)
    assert not len(verdict.differing_rows)


def test_an_infeasible_alpha_fails_though_its_w_is_right():
    verdict = verify(LINE, alpha=[3, 0.5, 0.5, 0], b=2)  # The first point is the origin.
    assert verdict.primal_error == 0
    assert verdict.equality_violation == pytest.approx(0.75)
    assert verdict.codes == ("equality_violated",)
    copies = SoftMargin([0, 1, 1, 3, 5], [0, 0, 0, 1, 1], C=10)
    verdict = verify(copies, alpha=[0, 0.75, -0.25, 0.5, 0], b=2)
    assert verdict.primal_error == 0
    assert verdict.codes == ("box_violated",)


@pytest.mark.parametrize(
    ("alpha", "code"),
    [
        # With b = 0, this α is the exact optimum of the problem that lacks the equality.
        ([0.5 - 1e-5, 0.5 + 1e-5, 0], "no_intercept"),
        ([0.5, 0.5 + 1e-5, -1e-5], "box_violated"),
    ],
)
def test_a_slight_infeasibility_fails_by_itself(alpha, code):
    verdict = verify(SoftMargin([-1, 1, 1], [0, 1, 1], C=10), alpha=alpha, b=0)
    assert verdict.suboptimality < 1e-8
    assert verdict.outcome == "not_optimal"
    assert verdict.codes[-1] == code


@pytest.mark.parametrize(("w", "b"), [(0.9999, 1.9998), (1, 2.0001)])
def test_a_slight_miss_of_a_hard_margin_fails(w, b):
    verdict = verify(HardMargin(LINE.X, LINE.y), w=[w], b=b)
    assert verdict.outcome == "not_optimal"
    assert verdict.primal_error == pytest.approx(2e-4, rel=1e-3)


def test_a_short_w_does_not_pass_a_hard_margin():
    verdict = verify(HardMargin(LINE.X, LINE.y), w=[0.5], b=1)
    assert not verdict
    assert verdict.margin_violation == pytest.approx(0.5)


def test_float32_allows_for_rounding_that_float64_does_not(lab):
    X, y = lab.blobs(2, shift=30)
    svm = SoftMargin(X, y, C=0.7)
    rounded = solve(svm).alpha.astype(np.float32)
    assert verify(svm, alpha=rounded, b=solve(svm).b, precision="float32")
    assert not verify(svm, alpha=rounded, b=solve(svm).b)


def test_an_optimum_of_zero():
    flat = Regression([0, 1, 2], [1.0, 1.05, 0.95])
    assert verify(flat, alpha=[0, 0, 0], b=-1.02)
    assert not verify(flat, alpha=[0, 0, 0], b=-1.2)
    # A loss of 1e9 for each unit would hide this slope.
    assert not verify(flat.replace(C=1e9), w=[-0.01], b=-1.01)
    centred = OneClass([-1.0, 0.1, 0.7, 1.3], nu=0.5)
    assert verify(centred, alpha=[8 / 17, 1, 9 / 17, 0], b=0)
    assert not verify(centred, alpha=[0, 0, 1, 1], b=0)


@pytest.mark.parametrize("is_right", [True, False])
def test_an_uncertified_reference_neither_passes_nor_fails(lab, is_right):
    svm = SoftMargin(*lab.blobs(0), kernel=RBF(0.3))
    alpha = solve(svm).alpha if is_right else np.zeros(40)
    verdict = verify(svm, alpha=alpha, **({"tol": 1e-18} if is_right else {"time_limit": 0}))
    assert verdict.inconclusive
    assert not verdict
    assert verdict.findings == ()
    assert "not certified" in verdict.unchecked[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NOUNS)
@pytest.mark.parametrize("size", [0.0, 1e-200, 1e90])
def test_a_wild_answer_fails_quietly(lab, name, size):
    svm = NOUNS[name](*lab.blobs(1, n=16), **({} if name != "nu" else {"kernel": RBF(1)}))
    verdict = verify(svm, alpha=size * np.random.default_rng(0).normal(size=16), b=size)
    assert verdict.outcome == "not_optimal"
    assert verdict.findings
    json.dumps(verdict.to_dict(), allow_nan=False)


def test_what_was_not_given_is_reported_as_unchecked():
    verdict = verify(LINE, w=1.0)
    assert verdict.optimal
    assert verdict.dual_error is verdict.box_violation is verdict.offset_distance is None
    assert len(verdict.unchecked) == 2
    assert verify(LINE, alpha=ALPHA, b=2).unchecked == ()


def test_arrays_in_the_shapes_that_libraries_give():
    assert verify(LINE, w=sparse.csr_array([[1.0]]), intercept=np.array([-2.0]))
    assert verify(LINE, alpha=np.array([ALPHA]).T, b=np.float32(2))


@pytest.mark.parametrize(
    ("svm", "arguments", "message"),
    [
        (LINE, {"b": 2}, "nothing to verify"),
        (LINE, {"w": [1], "b": 2, "intercept": -2}, "not both"),
        (LINE, {"alpha": [0.5, 0.5]}, "0 off the support"),
        (LINE, {"w": [1, 2]}, "with b apart"),
        (LINE, {"alpha": [0, np.nan, 0, 0]}, "NaN at row 1"),
        (LINE, {"w": [1], "b": np.inf}, "b must be a finite number"),
        (LINE, {"w": [1], "precision": "half"}, "precision must be"),
        (LINE, {"w": [1], "tol": 0}, "tol must be"),
        (LINE.replace(kernel=RBF(1)), {"w": [1]}, "no explicit features"),
        (LINE, {"w": [1], "variables": {"t": 1}}, "no variables of its own"),
        ("svm", {"w": [1]}, "Expected an SVM"),
    ],
)
def test_bad_input(svm, arguments, message):
    with pytest.raises(InputError, match=message):
        verify(svm, **arguments)


@pytest.mark.usefixtures("step_by_step")
def test_a_right_answer_costs_less_than_two_solves_in_kernel_values(lab, monkeypatch):
    counts, sweep = [], FormulaTiles._sweep

    def counted(self, across, rows, along, columns, *rest):
        counts.append(len(rows) * len(columns))
        sweep(self, across, rows, along, columns, *rest)

    monkeypatch.setattr(FormulaTiles, "_sweep", counted)
    X, y = lab.blobs(0, n=1500)
    solution = solve(SoftMargin(X, y, kernel=RBF(0.3)))
    cost = sum(counts)
    counts.clear()
    assert verify(SoftMargin(X, y, kernel=RBF(0.3)), alpha=solution.alpha, b=solution.b)
    assert 0 < sum(counts) <= 2 * cost
