"""Each noun against its objective, written again in plain CVXPY; and against scikit-learn."""

import pickle
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm as sklearn_svm
from sklearn.datasets import load_wine

import svmqp
from svmqp import SVDD, InputError, Ordinal, Ranking, pairs_from, solve
from svmqp.kernels import RBF, Clipped, Landmarks, Linear, Polynomial, Precomputed, Spectrum

WEIGHTS = np.random.default_rng(1).integers(0, 4, 40)
NEW = np.random.default_rng(2).normal(size=(25, 3))
kernels = pytest.mark.parametrize("kernel", [Linear(), RBF(0.4)], ids=repr)


def features_of(svm):
    if svm.kernel == Linear():
        return svm.X
    values, vectors = np.linalg.eigh(np.exp(-0.4 * cdist(svm.X, svm.X, "sqeuclidean")))
    return vectors * np.sqrt(values)


def by_hand(svm):
    """The least objective, and f at the rows."""
    F, s, kind = features_of(svm), svm.sample_weight, type(svm).__name__
    w, b = cp.Variable(F.shape[1]), cp.Variable()
    if kind == "SVDD":
        f = b - cp.hstack([cp.sum_squares(row - w) for row in F])
        objective = b + s @ cp.pos(-f) / (svm.nu * s.sum())
    elif kind == "Quantile":
        r = svm.y - (f := F @ w - b)
        objective = cp.sum_squares(w) / 2 + svm.C * s @ cp.maximum(svm.tau * r, (svm.tau - 1) * r)
    elif kind == "Ranking":
        f = F @ w
        losses = cp.hstack([cp.pos(1 - f[i] + f[j]) for i, j in svm.pairs])
        objective = cp.sum_squares(w) / 2 + svm.C * s @ losses
    elif kind == "Ordinal":
        f, objective = F @ w, cp.sum_squares(w) / 2
        for rank in np.unique(svm.y)[:-1]:
            sides = np.where(svm.y > rank, 1, -1)
            objective += svm.C * s @ cp.pos(1 - cp.multiply(sides, f - cp.Variable()))
    else:
        y, w, b = (
            np.unique(svm.y, return_inverse=True)[1],
            cp.Variable((F.shape[1], 3)),
            np.zeros(3),
        )
        b = b if svm.intercept_mode == "none" else cp.Variable(3)
        f, objective = cp.vstack([F @ w[:, k] - b[k] for k in range(3)]).T, cp.sum_squares(w) / 2
        if svm.intercept_mode == "penalized":
            objective += cp.sum_squares(b) / 2
        for i in range(len(y)):
            losses = cp.pos(1 + f[i, np.arange(3) != y[i]] - f[i, y[i]])
            objective += svm.C * s[i] * (cp.max if kind == "CrammerSinger" else cp.sum)(losses)
    problem = cp.Problem(cp.Minimize(objective))
    problem.solve("CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)
    return problem.value, f.value if f.ndim == 1 else f.value - f.value.mean(axis=1, keepdims=True)


@kernels
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_the_engine_finds_the_optimum_of_the_written_objective(stated, name, kernel, weights):
    svm = stated(name, kernel=kernel, sample_weight=weights)
    solution, (objective, scores) = solve(svm), by_hand(svm)
    assert (solution.solver, solution.certificate.kind) == ("ENGINE", "duality gap")
    assert solution.gap <= 1e-9
    assert solution.objective == pytest.approx(objective, rel=1e-7)
    assert_allclose(solution.decision_function(svm.X), solution.scores, atol=1e-11)
    assert_allclose(solution.scores, scores, atol=1e-3)


@pytest.mark.parametrize("name", ["CrammerSinger", "WestonWatkins"])
@pytest.mark.parametrize("mode", ["none", "penalized"])
def test_the_other_intercepts(stated, name, mode):
    svm = stated(name, intercept_mode=mode)
    assert solve(svm, "ENGINE").objective == pytest.approx(by_hand(svm)[0], rel=1e-7)


def test_the_slacks_add_up_to_the_objective(stated, name):
    solution = solve(svm := stated(name, sample_weight=WEIGHTS))
    losses = np.sum(WEIGHTS @ solution.zeta)
    if name == "SVDD":
        total = solution.level + losses / (svm.nu * WEIGHTS.sum())
    else:
        total = solution.norm**2 / 2 + svm.C * losses
    assert total == pytest.approx(solution.objective, rel=1e-11)


@kernels
def test_a_weight_counts_as_copies(stated, name, kernel):
    weighted, rows = (
        stated(name, kernel=kernel, sample_weight=WEIGHTS),
        np.arange(40).repeat(WEIGHTS),
    )
    if name == "Ranking":
        copied = stated(name, kernel=kernel, pairs=weighted.pairs[rows])
    else:
        copied = stated(name, kernel=kernel).subset(rows)
    first, second = solve(weighted), solve(copied)
    assert first.objective == pytest.approx(second.objective, rel=1e-11)
    assert_allclose(first.decision_function(NEW), second.decision_function(NEW), atol=1e-8)


@kernels
@pytest.mark.parametrize("form", ["primal", "dual"])
def test_each_form_is_solved_by_a_backend_and_recovered(stated, name, kernel, form):
    exact = solve(svm := stated(name, kernel=kernel, sample_weight=WEIGHTS))
    problem = getattr(svmqp, form)(svm)
    assert problem.solve("CLARABEL") == pytest.approx(exact.objective, rel=1e-6)
    solution = svmqp.recover(problem)
    assert solution.gap <= 1e-9
    assert_allclose(solution.scores, exact.scores, atol=1e-8)
    assert_allclose(solution.raw.scores, exact.scores, atol=2e-3)
    assert_allclose(solution.raw.decision_function(svm.X), solution.raw.scores, atol=1e-9)
    assert_allclose(solution.raw.alpha, exact.alpha, atol=2e-3)


@pytest.mark.parametrize("form", ["primal", "dual"])
def test_the_matrices_have_the_same_optimum(stated, name, form):
    m = svmqp.matrices(svm := stated(name, kernel=RBF(0.4)), form)
    x = cp.Variable(len(m.q))
    rows = [] if m.G is None else [m.G @ x <= m.h]
    rows += [] if m.A is None else [m.A @ x == m.b]
    for bounds, sign in ((m.lb, 1), (m.ub, -1)):
        if bounds is not None and (at := np.isfinite(bounds)).any():
            rows.append(sign * x[at] >= sign * bounds[at])
    objective = cp.quad_form(x, cp.psd_wrap(m.P)) / 2 + m.q @ x + m.constant
    value = cp.Problem(cp.Minimize(objective), rows).solve("CLARABEL")
    assert abs(value) == pytest.approx(solve(svm).objective, rel=1e-6)


@kernels
def test_a_saved_model_predicts_bit_for_bit(stated, name, kernel, tmp_path):
    svm = stated(name, kernel=kernel, preparation=svmqp.Preparation(standardize=True))
    solution = solve(pickle.loads(pickle.dumps(svm)))
    solution.save(tmp_path / "model")
    model = svmqp.load(tmp_path / "model")
    assert_array_equal(model.decision_function(NEW), solution.decision_function(NEW))
    assert_array_equal(model.predict(NEW), solution.predict(NEW))
    assert model.measure.name == svm.measure.name
    assert name in repr(solution)


def test_sparse_rows_and_a_given_matrix_state_the_same_problem(stated, name):
    X, objective = stated(name).X, solve(stated(name)).objective
    for svm in (stated(name, X=sparse.csr_array(X)), stated(name, X=X @ X.T, kernel=Precomputed())):
        assert solve(svm, "ENGINE").objective == pytest.approx(objective, rel=1e-9)


def test_a_variant_sees_the_same_f_as_the_solution(stated, name):
    def capped(p):
        return p.extend([p.scores <= 0.3, p.f(NEW[:3]) == -0.1])

    solution = solve(svmqp.Variant(stated(name, kernel=RBF(0.4)), capped), "ENGINE")
    assert solution.scores.max() <= 0.3 + 1e-9
    assert solution.decision_function(NEW[:3]) == pytest.approx(-0.1)


def test_a_share_tau_of_the_targets_is_below_the_quantile(stated):
    residuals = (svm := stated("Quantile")).y - solve(svm).scores
    assert (residuals < -1e-9).mean() <= 0.8 <= (residuals < 1e-9).mean()


def test_the_median_is_scikit_learns_regression_with_no_tube(stated):
    svm = stated("Quantile", tau=0.5, kernel=RBF(0.4))
    other = sklearn_svm.SVR(C=1, gamma=0.4, epsilon=0, tol=1e-9).fit(svm.X, svm.y)
    assert_allclose(solve(svm).predict(NEW), other.predict(NEW), atol=1e-5)


def test_with_rbf_the_sphere_is_scikit_learns_one_class_svm(stated):
    svm = stated("SVDD", kernel=RBF(0.4))
    other = sklearn_svm.OneClassSVM(nu=0.23, gamma=0.4, tol=1e-9).fit(svm.X)
    expected = other.decision_function(NEW) * 2 / (0.23 * 40)
    assert_allclose(solve(svm).decision_function(NEW), expected, atol=1e-6)


def test_ranking_is_liblinear_on_the_differences(stated):
    svm = stated("Ranking")
    signs = np.resize([1, -1], 40)
    differences = (svm.X[svm.pairs[:, 0]] - svm.X[svm.pairs[:, 1]]) * signs[:, None]
    other = sklearn_svm.LinearSVC(C=2, loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**6)
    assert_allclose(solve(svm).w, other.fit(differences, signs).coef_[0], atol=1e-6)


def test_the_smallest_ball_around_a_square():
    solution = solve(SVDD([[1, 1], [1, 3], [3, 1], [3, 3], [2, 2.5]], nu=0.1))
    assert_allclose(solution.w, [2, 2])
    assert (solution.level, solution.alpha.sum()) == pytest.approx((2, 1))
    assert_allclose(solution.decision_function([[2, 2], [2, 5]]), [2, -7])
    assert solution.predict([[3, 3], [3, 3.001]]).tolist() == [1, -1]


@pytest.mark.parametrize("kernel", [Linear(), RBF(1e-5), Polynomial(2, 1.0, 1.0)], ids=repr)
@pytest.mark.parametrize("nu", [0.001, 0.05, 0.3])
def test_a_row_on_the_sphere_is_inside(kernel, nu):
    X = load_wine().data
    solution = solve(SVDD(X, nu, kernel=kernel), "ENGINE")
    assert_array_equal(solution.predict(X) == -1, solution.zeta > 0)
    assert (solution.predict(X)[solution.alpha < 0.999 / (nu * len(X))] == 1).all()


@pytest.mark.parametrize(
    "kernel",
    [
        Polynomial(2, 0.5, 1.0),
        2 * Linear() + RBF(0.4) * Linear(),
        Landmarks(RBF(0.4)),
        Clipped(RBF(0.4)),
    ],
    ids=repr,
)
def test_the_sphere_measures_distances_in_feature_space(stated, kernel):
    solution = solve(svm := stated("SVDD", kernel=kernel))
    k, alpha = svm.gram.kernel, solution.alpha
    squares = k(NEW).diagonal() - 2 * k(NEW, svm.X) @ alpha + alpha @ k(svm.X) @ alpha
    assert_allclose(solution.decision_function(NEW), solution.level - squares, atol=1e-9)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_a_ball_far_from_the_origin_predicts_with_all_its_digits(kind):
    X = np.column_stack([1e7 + NEW, np.eye(25, 200)])
    solution = solve(SVDD(kind(X), 0.3))
    expected = solution.level - np.square(X - solution.w).sum(axis=1)
    assert_allclose(solution.decision_function(kind(X)), expected, atol=1e-7)


def test_what_training_never_saw_is_far_from_the_centre():
    solution = solve(SVDD(["abab", "baba", "aabb", "bbaa"], nu=0.25, kernel=Spectrum(2)))
    near, far = solution.decision_function(["abab", "ababxyxyxy"])
    assert near - far == pytest.approx(1 + 9 + 4)
    for width in (3, 2_000_000):
        X = sparse.csr_array(([1.0, 2, 3], [0, width - 1, 0], [0, 1, 2, 3]))
        solution = solve(SVDD(X, nu=0.3, preparation=svmqp.Preparation(open_width=True)))
        new = sparse.csr_array(([1.0, 1, 3, 4], [0, 0, 1, width], [0, 1, 4]))
        assert np.subtract(*solution.decision_function(new)) == pytest.approx(25)


def test_a_given_matrix_needs_each_new_points_own_value(stated, tmp_path):
    X = (svm := stated("SVDD")).X
    solve(stated("SVDD", X=X @ X.T, kernel=Precomputed())).save(tmp_path / "model")
    model = svmqp.load(tmp_path / "model")
    with pytest.raises(InputError, match=r"k\(x, x\) as one more column"):
        model.predict(NEW @ X.T)
    scores = model.decision_function(np.column_stack([NEW @ X.T, (NEW**2).sum(axis=1)]))
    assert_allclose(scores, solve(svm).decision_function(NEW), atol=1e-9)


def test_a_rank_is_the_number_of_thresholds_reached(stated):
    solution = solve(stated("Ordinal"))
    assert_array_equal(solution.level, solution.variables["thresholds"])
    reached = (solution.decision_function(NEW)[:, None] >= solution.level).sum(axis=1)
    assert_array_equal(solution.predict(NEW), 10 * reached)
    assert len(set(reached)) > 2


@pytest.mark.parametrize("way", ["series", "categorical", "order", "lettered"])
def test_ranks_may_be_words(stated, way, tmp_path):
    numbered, order = stated("Ordinal"), ["low", "fair", "good", "best"]
    order = ["grade A", "grade B", "grade C", "grade D"] if way == "lettered" else order
    words = np.array(order)[numbered.y // 10]
    ordered = pd.Categorical(words, ["unused", *order], ordered=True)
    y = {"series": pd.Series(ordered), "categorical": ordered}.get(way, words)
    svm = stated("Ordinal", y=y, order=order if way == "order" else None).subset(np.arange(40))
    solve(svm).save(tmp_path / "model")
    model = svmqp.load(tmp_path / "model")
    assert model.classes.tolist() == order
    assert_array_equal(model.predict(NEW), np.array(order)[solve(numbered).predict(NEW) // 10])


@pytest.mark.parametrize("name", ["Ordinal", "CrammerSinger", "WestonWatkins"])
def test_a_class_with_no_weight_is_absent(stated, name):
    kept = (svm := stated(name)).y != svm.classes[1]
    first = solve(stated(name, sample_weight=kept))
    second = solve(svm.subset(np.flatnonzero(kept)))
    assert_allclose(first.decision_function(NEW), second.decision_function(NEW), atol=1e-9)


def test_pairs_are_made_within_groups():
    random = np.random.default_rng(0)
    y, groups = random.integers(0, 4, 30), random.choice(["a", "b", "c"], 30)
    above = y[:, None] > y
    assert sorted(pairs_from(y).tolist()) == np.argwhere(above).tolist()
    expected = np.argwhere(above & (groups[:, None] == groups)).tolist()
    assert sorted(pairs_from(y, groups).tolist()) == expected
    svm = svmqp.describe(Ranking, y * 1.0, y, groups=groups, sample_weight=np.arange(30))
    assert sorted(svm.pairs.tolist()) == expected
    assert_array_equal(svm.sample_weight, svm.pairs[:, 0] * svm.pairs[:, 1])


def test_a_subset_keeps_its_own_pairs():
    svm = Ranking([0, 1, 2, 3], [(0, 1), (3, 1), (2, 0), (1, 3)], sample_weight=[1, 2, 3, 4])
    part = svm.subset(np.array([3, 1]))
    assert (part.pairs.tolist(), part.sample_weight.tolist()) == ([[0, 1], [1, 0]], [2, 4])


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("Quantile", {"tau": 1}, "less than 1"),
        ("Quantile", {"tau": 0}, "greater than 0"),
        ("SVDD", {"nu": 1.5}, "at most 1"),
        ("Ranking", {"pairs": []}, "no pairs"),
        ("Ranking", {"pairs": [(0, 1), (2,)]}, "different lengths"),
        ("Ranking", {"pairs": np.arange(40)}, "pairs_from"),
        ("Ranking", {"pairs": [(0, 1), (2, 40)]}, "Pair 1 .* 0 to 39"),
        ("Ranking", {"pairs": [(0, -1)]}, "0 to 39"),
        ("Ranking", {"pairs": [(0, 1.5)]}, "0 to 39"),
        ("Ranking", {"pairs": [(3, 3)]}, "above itself"),
        ("Ranking", {"pairs": [(0, 1)], "sample_weight": WEIGHTS}, "40 entries for 1 pairs"),
        ("Ranking", {"C": 0}, "greater than 0"),
        ("Ordinal", {"y": np.ones(40)}, "fewer than two"),
        ("Ordinal", {"y": np.resize(["low", "fair", "good"], 40)}, "no known order"),
        ("Ordinal", {"y": np.resize(["L", "M", "H"], 40)}, "no known order"),
        ("Ordinal", {"y": np.resize(["r1", "r2", "r10"], 40)}, "no known order"),
        ("Ordinal", {"order": [0, 10, 20]}, "30 0 times"),
        ("Ordinal", {"order": [0, 10, 20, 30, 0]}, "0 2 times"),
        ("CrammerSinger", {"y": np.ones(40)}, "fewer than two"),
        ("WestonWatkins", {"intercept_mode": "some"}, "one of"),
    ],
)
def test_bad_input(stated, name, changes, message):
    with pytest.raises(InputError, match=message):
        stated(name, **changes)


def test_amounts_given_as_classes_are_refused_at_once():
    y = np.arange(5000.0)
    for make in (Ordinal, svmqp.WestonWatkins, lambda _, y: pairs_from(y)):
        with pytest.raises(svmqp.TooLargeError):
            make(y, y)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("Ordinal", {"thresholds": np.array([0.0, 1.0])}),
        ("Ordinal", {"thresholds": np.array([0.0, 2.0, 1.0])}),
        ("Ordinal", {"thresholds": np.array([0.0, 1.0, np.nan])}),
        ("Ordinal", {"thresholds": None}),
        ("Quantile", {"thresholds": np.zeros(1)}),
        ("Quantile", {"is_sphere": True}),
        ("SVDD", {"is_sphere": "yes"}),
    ],
)
def test_a_file_whose_fields_do_not_fit_is_refused(stated, name, changes, tmp_path):
    model = solve(stated(name)).model
    vars(model).update(changes)
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="damaged"):
        svmqp.load(tmp_path / "model")


def test_stating_a_noun_takes_memory_in_proportion_to_its_rows():
    """In a process of its own, as CVXPY compiles in C++, which tracemalloc does not see."""
    pytest.importorskip("resource")
    script = """
import resource, sys, numpy as np, svmqp
from svmqp.builders.derivations import derive
X = np.arange(6000.0)
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
derive(svmqp.Ordinal(X[:9], X[:9] % 4))
before = peak()
for noun in (svmqp.Ordinal, svmqp.CrammerSinger, svmqp.WestonWatkins):
    derive(noun(X, X % 4))
sys.exit(peak() > 2 * before)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
