"""Small inputs with known answers, each of a kind that solvers get wrong, by every route."""

import contextlib

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import svmqp
from svmqp import HardMargin, NuMargin, SoftMargin
from svmqp.kernels import RBF, Linear, Polynomial, Precomputed

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")

BACKENDS = [
    name
    for name in ("CLARABEL", "OSQP", "ECOS", "SCS", "HIGHS", "PIQP")
    if name in cp.installed_solvers()
]
ROUTES = [(build, name) for build in (svmqp.primal, svmqp.dual) for name in BACKENDS]
x = np.array([[0.0], [1.0], [3.0], [5.0]])
y = np.array([-1, -1, 1, 1])


def recovered(svm, build, backend):
    problem = build(svm)
    # HiGHS's active-set method can cycle for ever on a badly scaled problem.
    options = {"qp_iteration_limit": 2000} if backend == "HIGHS" else {}
    try:
        problem.solve(solver=backend, **options)
    except ValueError as error:  # CVXPY's reply to a status that it does not know
        raise cp.SolverError(backend) from error
    return svmqp.recover(problem)


def answers(svm, *, at_least=None):
    """The engine's solution, and that of each backend that answers: by default, all of them."""
    solutions = [svmqp.solve(svm)]
    for route in ROUTES:
        with contextlib.suppress(
            *(() if at_least is None else (cp.SolverError, svmqp.BackendError))
        ):
            solutions.append(recovered(svm, *route))
    assert len(solutions) > (len(ROUTES) if at_least is None else at_least)
    return solutions


def check(solution, **expected):
    assert solution.status == "optimal"
    for name, value in expected.items():
        floor = 0 if np.all(value) else 1e-12
        assert_allclose(getattr(solution, name), value, rtol=1e-9, atol=floor, err_msg=name)


def test_b_is_subtracted():
    for solution in answers(SoftMargin(x, y, C=10)):
        check(solution, w=[1], b=2, intercept=-2, alpha=[0, 0.5, 0.5, 0], objective=0.5)


def test_large_features_make_alpha_tiny():
    for solution in answers(SoftMargin(1000 * x, y, C=10), at_least=8):
        check(solution, w=[0.001], b=2, objective=5e-7, support=[1, 2])


def test_small_features_get_no_ridge():
    for solution in answers(HardMargin(x / 1000, y), at_least=8):
        check(solution, w=[1000], b=2, support=[1, 2])


def test_features_far_from_the_origin():
    far = x + 100000.1
    for solution in answers(SoftMargin(far, y, C=10), at_least=6):
        check(solution, w=[1])
        assert_allclose(solution.decision_function(far), [-2, -1, 1, 3], rtol=1e-9)


def test_b_comes_from_free_support_vectors_alone():
    for solution in answers(SoftMargin([0, 1, 2, 6], y, C=0.25)):
        check(solution, w=[1 / 3], b=1, alpha=[1 / 72, 0.25, 0.25, 1 / 72], objective=17 / 36)


def test_no_free_support_vector_leaves_an_interval():
    for solution in answers(SoftMargin([0, 1], [-1, 1], C=0.5)):
        check(solution, w=[0.5], b_interval=[-0.5, 1], b=0.25, objective=7 / 8)


def test_alpha_need_not_be_unique():
    X = np.array([[0, 0], [0, 1], [0, 2], [2, 0], [2, 1], [2, 2]])
    signs = np.repeat([-1, 1], 3)
    for solution in answers(SoftMargin(X, signs, C=10)):
        check(solution, w=[1, 0], b=1)
        assert_allclose((solution.alpha * signs) @ X, [1, 0], atol=1e-12)


@pytest.mark.filterwarnings("ignore:.*cannot be given a time_limit")
def test_inseparable_classes_give_a_witness():
    svm = HardMargin([0, 1, 2], [1, -1, 1])
    routes = [("auto", None), *((name, build.__name__) for build, name in ROUTES)]
    for solver, form in routes:
        with pytest.raises(svmqp.NotSeparableError) as raised:
            svmqp.solve(svm, solver, form, time_limit=20)
        assert_allclose(raised.value.witness, [0.5, 1, 0.5])
    for build in (svmqp.primal, svmqp.dual):
        with pytest.raises(svmqp.NotSeparableError):
            recovered(svm, build, "CLARABEL")


def test_a_thin_margin_is_still_a_margin():
    for solution in answers(HardMargin([0, 1, 1.0001, 2], y), at_least=4):
        check(solution, w=[20000], b=20001)


def test_w_can_vanish():
    for solution in answers(SoftMargin([0, 1000, 2000], [1, -1, 1]), at_least=8):
        check(solution, w=[0], b=-1, alpha=[0.5, 1, 0.5], objective=2)


def test_kernel_values_past_float32():
    points = [[1000], [2000]]
    for solution in answers(SoftMargin(points, [-1, 1], kernel=Polynomial(6)), at_least=1):
        check(solution, b=65 / 63)
        assert_allclose(solution.decision_function(points), [-1, 1], rtol=1e-9)


def test_exclusive_or():
    X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    for solution in answers(HardMargin(X, X.prod(axis=1), kernel=Polynomial(2, coef0=1))):
        check(solution, alpha=[1 / 8] * 4, b=0, objective=0.25)


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (x, y[:, None]),
        (x, [0, 0, 1, 1]),
        (x, y > 0),
        (x, ["cat", "cat", "dog", "dog"]),
        (x[::-1], y[::-1]),
    ],
    ids=["column", "zero-one", "booleans", "strings", "reversed"],
)
def test_the_form_of_the_labels_changes_nothing(rows, labels):
    for solution in answers(SoftMargin(rows, labels, C=10)):
        check(solution, w=[1], b=2, alpha=[0, 0.5, 0.5, 0], objective=0.5)
        assert_array_equal(solution.predict(rows), np.ravel(labels))


@pytest.mark.parametrize("precomputed", [False, True])
def test_a_weightless_row_keeps_its_index(precomputed):
    X, settings = np.vstack([[-7.0], x]), {"C": 10, "sample_weight": [0, 1, 1, 1, 1]}
    if precomputed:
        X, settings = X @ X.T, settings | {"kernel": Precomputed()}
    for solution in answers(SoftMargin(X, [-1, *y], **settings)):
        check(solution, support=[2, 3])
        assert_allclose(solution.decision_function(X), [-9, -2, -1, 1, 3], rtol=1e-9)


@pytest.fixture
def noise():
    rng = np.random.default_rng(0)
    return rng.normal(size=(30, 2)), rng.choice([-1, 1], 30)


def test_a_large_singular_gram_matrix_is_convex(noise):
    X, labels = 100 * noise[0], noise[1]
    linear = svmqp.solve(SoftMargin(X, labels)).objective
    for solution in answers(SoftMargin(X @ X.T, labels, kernel=Precomputed()), at_least=8):
        assert solution.objective == pytest.approx(linear, rel=1e-6)


@pytest.mark.filterwarnings("ignore::svmqp.errors.NotOptimalWarning")
def test_a_float32_gram_matrix_is_convex_to_its_rounding(noise):
    X, labels = noise
    linear = svmqp.solve(SoftMargin(X, labels)).objective
    for solution in answers(SoftMargin((X @ X.T).astype(np.float32), labels, kernel=Precomputed())):
        assert solution.objective == pytest.approx(linear, rel=1e-6)
        assert "PSD to float32 rounding" in solution.certificate.assumptions[0]


@pytest.mark.parametrize("verb", [svmqp.solve, svmqp.primal, svmqp.dual, svmqp.matrices])
def test_an_indefinite_kernel_is_refused(verb):
    with pytest.raises(svmqp.NotConvexError, match=r"eigenvalue of -2\b.*Clipped"):
        verb(SoftMargin([[1, 3], [3, 1]], [-1, 1], kernel=Precomputed()))


def test_nu_past_its_limit_is_refused_at_once():
    with pytest.raises(svmqp.InputError, match=r"at most 0\.4\b"):
        NuMargin([*range(8), 9, 10], [-1] * 8 + [1] * 2, nu=0.41)


@pytest.mark.parametrize("nu", [0.05, 0.5, 1])
@pytest.mark.parametrize("given", ["rows", "polynomial", "matrix", "float32 matrix"])
def test_one_class_around_the_origin_is_refused(given, nu):
    X = np.random.default_rng(0).normal(size=(500, 3))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    points, kernel = {
        "rows": (X, Linear()),
        "polynomial": (X, Polynomial(1)),
        "matrix": (X @ X.T, Precomputed()),
        "float32 matrix": ((X @ X.T).astype(np.float32), Precomputed()),
    }[given]
    with pytest.raises(svmqp.InputError, match=r"w = 0.*RBF"):
        svmqp.solve(svmqp.OneClass(points, nu, kernel=kernel))


def test_one_class_is_refused_by_every_route_only_if_w_is_zero():
    for route in ROUTES:
        with pytest.raises(svmqp.InputError, match=r"w = 0.*RBF"):
            recovered(svmqp.OneClass([-1.0, 0.1, 0.7, 1.3]), *route)
    # The second feature is tiny, but it is no rounding.
    solution = svmqp.solve(svmqp.OneClass([[-1, 1e-12], [1, 1e-12]], nu=1))
    check(solution, w=[0, 2e-12])


@pytest.mark.parametrize("constant", [np.full((300, 1), 7.3), np.eye(3)[np.arange(300) % 3]])
def test_one_class_is_refused_where_w_only_measures_a_constant(constant):
    X = np.random.default_rng(0).normal(size=(300, 2))
    with pytest.raises(svmqp.InputError, match=r"w = 0.*constant.*RBF"):
        svmqp.solve(svmqp.OneClass(np.hstack([X, constant])))
    assert svmqp.solve(svmqp.OneClass(np.hstack([X + 3, constant]))).scores.min() < 0


def test_one_class_may_have_all_of_a_few_rows_on_its_boundary():
    check(svmqp.solve(svmqp.OneClass([[1, 0], [0, 1]] * 4)), w=[2, 2])


def test_a_variant_is_refused_too_if_it_leaves_f_at_zero():
    X = np.random.default_rng(0).normal(size=(200, 2))
    constant = np.column_stack([X, np.ones(200)])
    overlapping = NuMargin([0, 1, 2, 3], [1, -1, 1, -1])
    for svm in (svmqp.OneClass(X), svmqp.OneClass(constant), overlapping):
        with pytest.raises(svmqp.InputError, match="w = 0"):
            svmqp.solve(svmqp.Variant(svm, lambda p: p.extend([p.w[0] <= 5])))
    held = svmqp.Variant(svmqp.OneClass(X), lambda p: p.extend([p.w[0] >= 5]))
    assert svmqp.solve(held).w[0] == pytest.approx(5)


def test_nu_too_small_for_the_overlap():
    svm = NuMargin([0, 1, 2, 3], [1, -1, 1, -1], nu=0.5)
    with pytest.raises(svmqp.InputError, match=r"too small.*w = 0"):
        svmqp.solve(svm)
    for route in ROUTES:
        with pytest.raises(svmqp.InputError, match=r"too small.*w = 0"):
            recovered(svm, *route)


@pytest.mark.parametrize("kernel", [Linear(), RBF(gamma=0.3)], ids=repr)
@pytest.mark.parametrize("rows", [100, 600])
def test_a_wild_target_leaves_the_model_exact(rows, kernel):
    """The gap cannot see the other rows. The wild one is off the tube wherever it lies."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    y, is_first = X @ [1, 2, 3] + rng.normal(size=rows), np.arange(rows) == 0
    tame, wild = (
        svmqp.solve(svmqp.Regression(X, np.where(is_first, value, y), kernel=kernel))
        for value in (100, 1e20)
    )
    assert wild.scores == pytest.approx(tame.scores, abs=1e-10)
