"""The compiled loop for small problems, against gaps that are worked out here in plain NumPy."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import svmqp
from svmqp import losses
from svmqp.certificate import certify
from svmqp.certificate.shared_sums import shared_sums
from svmqp.certificate.stacked import Assessments
from svmqp.engine.small import attempts, stacks
from svmqp.kernels import RBF, Linear, Precomputed
from svmqp.kernels.source import evaluate, with_scratch
from svmqp.numerics.lanes import padded
from svmqp.qp import Stack
from svmqp.recovery.stacked import StackedFit


def classes(count, width, k, seed=0):
    random = np.random.default_rng(seed)
    y = np.append(np.arange(k), random.integers(k, size=count - k))
    return random.normal(size=(k, width))[y] + random.normal(size=(count, width)), y


def matrix(X, kernel):
    return X @ X.T if isinstance(kernel, Linear) else np.exp(-kernel.gamma * cdist(X, X) ** 2)


def plain_gap(K, signs, costs, beta, b, squared=False, mode="free"):
    alpha, scores = beta * signs, K @ beta
    assert (alpha >= 0).all()
    assert (alpha <= (np.where(costs, np.inf, 0) if squared else costs)).all()
    assert mode != "free" or abs(beta.sum()) <= 1e-13 * alpha.sum()
    assert mode != "none" or b == 0
    slacks, has_price = np.maximum(0, 1 - signs * (scores - b)), mode == "penalized"
    primal = beta @ scores / 2 + costs @ slacks ** (1 + squared) + has_price * b**2 / 2
    dual = alpha.sum() - beta @ scores / 2 - has_price * beta.sum() ** 2 / 2
    return 1 - (dual - squared * (alpha**2 / np.where(costs, 4 * costs, 1)).sum()) / primal


@given(
    seed=st.integers(0, 10**6),
    count=st.sampled_from([12, 60, 420]),
    width=st.sampled_from([2, 9, 70]),
    is_linear=st.booleans(),
    squared=st.booleans(),
    mode=st.sampled_from(["free", "penalized", "none"]),
    scheme=st.sampled_from(["ovo", "ovr"]),
    C=st.sampled_from([0.01, 1, 30]),
)
def test_every_machine_of_a_stack(seed, count, width, is_linear, squared, mode, scheme, C):
    X, y = classes(count, width, 4, seed)
    X[-3:], weights = X[:3], np.append(np.ones(4), np.arange(count - 4) % 3)
    kernel = Linear() if is_linear else RBF(1 / width)
    loss, K = losses.SquaredHinge() if squared else losses.Hinge(), matrix(X, kernel)
    settings = {"C": C, "loss": loss, "intercept_mode": mode}
    problem = svmqp.ManyClasses(
        svmqp.SoftMargin, X, y, settings, scheme, kernel, weights, {2: 2.5}, weigh_rest=False
    )
    fit = svmqp.solve(problem)
    assert isinstance(fit, StackedFit) or (is_linear and scheme == "ovr" and count > 300)
    assert fit.status == "optimal"
    for m, members in enumerate(combinations(range(4), 2 if scheme == "ovo" else 1)):
        signs, is_own = np.where(y == members[-1], 1, -1), np.isin(y, members)
        costs = C * weights * np.where((y == 2) & is_own, 2.5, 1) * (is_own | (scheme == "ovr"))
        beta, b = fit.coefficients[[m]].toarray()[0], fit.model.offsets[m]
        assert abs(plain_gap(K, signs, costs, beta, b, squared, mode)) <= 1e-10
        assert fit.model.machine_scores(X)[:, m] == pytest.approx(K @ beta - b, abs=1e-9)
        assert np.array_equal(fit.solutions[m].alpha, (signs * beta)[fit.rows[m]])


@given(
    seed=st.integers(0, 10**6),
    count=st.sampled_from([12, 60, 700]),
    width=st.sampled_from([2, 9, 70]),
    squared=st.booleans(),
    mode=st.sampled_from(["free", "penalized", "none"]),
    variables=st.sampled_from([1500, attempts.PATH_VARIABLES]),
)
def test_every_point_of_a_path_in_one_loop(seed, count, width, squared, mode, variables):
    X, y = classes(count, width, 2, seed)
    X[-3:], weights = X[:3], np.append(np.ones(4), np.arange(count - 4) % 3)
    kernel, loss = RBF(1 / width), losses.SquaredHinge() if squared else losses.Hinge()
    svm = svmqp.SoftMargin(
        X, y, kernel=kernel, sample_weight=weights, loss=loss, intercept_mode=mode
    )
    costs, K = [0.01, 0.3, 0.3, 1, 30, 100], matrix(X, kernel)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(attempts, "PATH_VARIABLES", variables)
        patch.setattr("svmqp.tuning.path.solve_quietly", lambda svm: pytest.fail("solved singly"))
        path = svmqp.regularization_path(svm, costs)
    for C, solution in zip(costs, path, strict=True):
        beta = solution.alpha * svm.signs
        assert abs(plain_gap(K, svm.signs, C * weights, beta, solution.b, squared, mode)) <= 1e-10


def test_a_path_goes_on_singly_where_the_loop_gives_up(monkeypatch):
    whole = stacks.solve_in_turn

    def failing(*arguments):
        is_kept, rounds = whole(*arguments), arguments[6]
        rounds[2:] = -1
        return is_kept

    monkeypatch.setattr(stacks, "solve_in_turn", failing)
    X, y = classes(90, 2, 2)
    for each in svmqp.regularization_path(svmqp.SoftMargin(X, y, kernel=RBF(1)), [1, 2, 4, 8]):
        signs, costs = each.svm.signs, each.svm.costs
        assert abs(plain_gap(matrix(X, RBF(1)), signs, costs, each.alpha * signs, each.b)) <= 1e-10


@pytest.mark.parametrize(("n_jobs", "threads"), [(1, 0), (3, 3)])
def test_n_jobs_is_the_number_of_threads_for_stacks(n_jobs, threads, monkeypatch):
    counts = []
    pool = lambda count, name: counts.append(count) or ThreadPoolExecutor(count, name)  # noqa: E731
    monkeypatch.setattr("svmqp.parallel.ThreadPoolExecutor", pool)
    svmqp.solve(
        svmqp.describe(svmqp.SoftMargin, *classes(1500, 5, 12), kernel=RBF(1)), n_jobs=n_jobs
    )
    assert sum(counts) == threads


def test_machines_too_large_for_a_stack_keep_their_places(monkeypatch):
    X, y = classes(200, 3, 4)
    problem = svmqp.describe(svmqp.SoftMargin, X, np.minimum(y + (y == 1) * 9, 3), kernel=RBF(1))
    whole = svmqp.solve(problem)
    monkeypatch.setattr(stacks, "MOST_AMONG_MANY", int(np.median(problem.sizes)) - 1)
    mixed = pickle.loads(pickle.dumps(svmqp.solve(problem)))
    assert len(mixed._singles) == 2
    assert mixed.model.machine_scores(X) == pytest.approx(whole.model.machine_scores(X), abs=1e-9)
    assert mixed.objective == pytest.approx(sum(each.objective for each in whole.solutions))


@pytest.mark.parametrize("mode", ["free", "penalized"])
@pytest.mark.parametrize("count", [250, 1200])
def test_a_stack_keeps_machines_whose_w_is_zero(count, mode):
    """A class inside the others' hull is best left to b (Rifkin, Pontil and Verri, 1999)."""
    X, y = classes(count, 2, 12)
    settings = {"C": 1, "intercept_mode": mode}
    fit = svmqp.solve(svmqp.ManyClasses(svmqp.SoftMargin, X, y, settings, "ovr"))
    assert not fit._singles
    assert sum(np.abs(each.w).max() < 1e-14 for each in fit.solutions) > 3
    for m, each in enumerate(fit.solutions):
        signs, price = np.where(y == m, 1, -1), mode == "penalized"
        beta, slacks = each.alpha * signs, np.maximum(0, 1 - signs * (X @ each.w - each.b))
        assert ((each.alpha >= 0) & (each.alpha <= 1)).all()
        assert price or abs(beta.sum()) <= 1e-13 * each.alpha.sum()
        primal = (each.w @ each.w + price * each.b**2) / 2 + slacks.sum()
        dual = each.alpha.sum() - (np.square(beta @ X).sum() + price * beta.sum() ** 2) / 2
        assert dual == pytest.approx(primal, rel=1e-12)


def test_the_answer_does_not_depend_on_the_threads():
    problem = svmqp.describe(svmqp.SoftMargin, *classes(1500, 5, 12), kernel=RBF(0.2))
    with threadpool_limits(1):
        alone = svmqp.solve(problem)
    assert not (svmqp.solve(problem).coefficients != alone.coefficients).nnz


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)])
@pytest.mark.parametrize("fault", [None, "not optimal", "outside the box", "off its sum"])
def test_a_stacks_certificate_is_the_usual_one(kernel, fault, overlapping):
    svm = svmqp.SoftMargin(*overlapping(80), kernel=kernel)
    qp, beta = svm.qp, svmqp.solve(svm).alpha * svm.signs
    beta *= {"not optimal": 0.999, "outside the box": 1.001}.get(fault, 1)
    beta[np.abs(beta).argmax()] *= 1 - 1e-9 * (fault == "off its sum")
    w = (beta @ svm.X)[None, : 3 * isinstance(kernel, Linear)]
    found = Assessments(Stack.of(qp), with_scratch(qp.gram.tiles.source), beta, w, 1e-9)[0]
    ours, usual = found.certificate, certify(qp, found.candidate).certificate
    assert ours.optimal == (fault is None)
    assert ours.primal == pytest.approx(usual.primal, rel=1e-14)
    is_feasible = fault in (None, "not optimal")
    assert ours.dual == (pytest.approx(usual.dual, rel=1e-14) if is_feasible else -np.inf)


@pytest.mark.parametrize("layout", ["dense", "sparse", "stored", "given"])
def test_a_source_gives_the_kernels_values(layout):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 400)) * (random.random((300, 400)) < 0.3)
    K, points = matrix(X, RBF(0.005)), sparse.csr_array(X) if layout == "sparse" else X
    given_as = (K, Precomputed(psd=True)) if layout == "given" else (points, RBF(0.005))
    qp = svmqp.OneClass(given_as[0], kernel=given_as[1]).qp
    sizes = np.full(9 if layout == "stored" else 0, 300)
    source = with_scratch(stacks.source_for(qp, sizes, random.permutation(300)))
    assert bool(len(source.places)) == (layout in ("stored", "given"))
    rows, columns, coefs = (
        random.permutation(300)[:41],
        np.arange(70, 300, 3),
        random.normal(size=77),
    )
    sums, part = evaluate(source, rows, columns, coefs, 0)[:, :41], K[np.ix_(rows, columns)]
    assert sums == pytest.approx(np.array([part @ coefs, part @ np.abs(coefs)]), abs=1e-12)
    every, several = np.arange(300), random.normal(size=(3, 300)) * (random.random(300) < 0.8)
    together = np.reshape([several @ K, np.abs(several) @ K], (2, -1))
    assert shared_sums(source, every, several) == pytest.approx(together, abs=1e-12)
    block = evaluate(source, rows, rows, np.empty(0), 42)
    square = np.zeros((42, padded(42, np.float64)))  # Its width depends on the processor.
    square[:41, :41] = K[np.ix_(rows, rows)]
    assert block == pytest.approx(square, abs=1e-13)


@pytest.mark.parametrize("kind", [svmqp.SoftMargin, svmqp.Regression])
@pytest.mark.parametrize("is_small", [True, False])
def test_a_large_C_on_many_features_needs_no_double_double(kind, is_small, monkeypatch, request):
    if not is_small:
        request.getfixturevalue("step_by_step")
    monkeypatch.setattr("svmqp.kernels.gram.Gram.precise_scores", None)
    X, y = classes(400, 200, 2)
    y = np.random.default_rng(0).permutation(y) * (np.arange(400) % 3 > 0)
    solution = svmqp.solve(kind(X, y, C=3e4, kernel=RBF(1 / 400)))
    assert (solution.status, solution.trace.route) == ("optimal", stacks.SMO)
    if kind is svmqp.SoftMargin:
        K, beta = matrix(X, RBF(1 / 400)), solution.alpha * (2 * y - 1)
        assert abs(plain_gap(K, 2 * y - 1, np.full(400, 3e4), beta, solution.b)) <= 1e-10
