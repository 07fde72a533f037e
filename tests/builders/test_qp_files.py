"""Each file is read by another program's reader, and solved to the SVM's objective."""

import cvxpy as cp
import highspy
import numpy as np
import pytest
import qpsolvers
from scipy import io, sparse

import svmqp
from svmqp import losses
from svmqp.builders import Matrices
from svmqp.kernels import RBF

rng = np.random.default_rng(2)
X = rng.normal(size=(14, 2))
t = X[:, 0] + rng.normal(size=14)
SOFT = svmqp.SoftMargin(X, t > 0, C=2)
PROBLEMS = {
    "soft": SOFT,
    "no bounds": SOFT.replace(loss=losses.LeastSquares(), intercept_mode="none"),
    "negative bounds": svmqp.Quantile(X, t, tau=0.8, kernel=RBF(2), sample_weight=np.arange(14)),
    "two sums": svmqp.NuRegression(X, t, kernel=RBF(2)),
    "linear program": SOFT.replace(penalty="l1"),
    "derived": svmqp.Ordinal(X, np.digitize(t, [-0.5, 0.5])),
    "constant": svmqp.Variant(
        SOFT, lambda p: p.extend([p.w[0] <= 0.1], cost=cp.sum_squares(p.w - 1) + 7)
    ),
}


def highs_with(path):
    highs = highspy.Highs()
    highs.silent()
    # It warns that it drops an RBF kernel's tiniest values.
    assert highs.readModel(str(path)) != highspy.HighsStatus.kError
    return highs


def minimum_of_mps(path):
    (highs := highs_with(path)).setOptionValue("qp_iteration_limit", 10_000)
    highs.run()
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return highs.getObjectiveValue()


def minimum_of(arrays):
    constant = arrays.pop("constant").item()
    x = qpsolvers.solve_qp(**arrays, solver="piqp")
    return x @ arrays["P"] @ x / 2 + arrays["q"] @ x + constant


def minimum_of_npz(path):
    with np.load(path) as file:
        return minimum_of({k: sparse.csc_matrix(a) if a.ndim == 2 else a for k, a in file.items()})


def minimum_of_mat(path):
    arrays = {k: a for k, a in io.loadmat(path).items() if k[0] != "_" and a.shape[0]}
    return minimum_of(
        {k: sparse.csc_matrix(a) if k in "PGA" else a[:, 0] for k, a in arrays.items()}
    )


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_each_format_solves_to_the_objective(name, form, tmp_path):
    qp = svmqp.matrices(svm := PROBLEMS[name], form)
    expected = svmqp.solve(svm).objective * (1 if form == "primal" else -1)
    for minimum in (minimum_of_mps, minimum_of_mat, minimum_of_npz):
        ending = minimum.__name__[-3:]
        qp.save(path := tmp_path / f"qp.{ending}")
        assert minimum(path) == pytest.approx(expected, rel=1e-6), ending


def test_mps_keeps_every_digit_and_every_kind_of_bound(tmp_path):
    lower, upper = np.array([-np.inf, -np.inf, -2, 1 / 3]), np.array([np.inf, -1 / 7, -2, np.inf])
    q = np.array([0, np.pi, 1e-30, -1 / 3])
    Matrices(np.zeros((4, 4)), q, lb=lower, ub=upper, constant=np.e).save(tmp_path / "QP.MPS")
    read = highs_with((tmp_path / "QP.MPS").rename(tmp_path / "read.mps")).getLp()
    assert [list(each) for each in (read.col_cost_, read.col_lower_, read.col_upper_)] == [
        list(each) for each in (q, lower, upper)
    ]
    assert read.offset_ == np.e


@pytest.mark.parametrize("ending", ["mat", "npz"])
def test_it_replaces_a_qp_but_not_a_users_data(ending, tmp_path):
    path, qp = tmp_path / f"file.{ending}", svmqp.matrices(SOFT)
    qp.save(path)
    svmqp.matrices(SOFT, "primal").save(path)
    io.savemat(path, {"X": X}) if ending == "mat" else np.savez(path, X=X)
    for content in (path.read_bytes(), b"notes"):
        path.write_bytes(content)
        with pytest.raises(svmqp.InputError, match="other than a QP"):
            qp.save(path)
        assert path.read_bytes() == content


def test_a_refusal_leaves_no_file(tmp_path):
    huge = Matrices(sparse.eye_array(10_000), np.zeros(10_000))
    with pytest.raises(svmqp.TooLargeError, match=r"\.mat or \.mps"):
        huge.save(tmp_path / "qp.npz")
    with pytest.raises(svmqp.InputError, match=r"Give \.mps, \.mat or \.npz"):
        huge.save(tmp_path / "qp.lp")
    with pytest.raises(svmqp.InputError, match="Cannot write"):
        huge.save(tmp_path / "absent" / "qp.mat")
    assert not list(tmp_path.iterdir())
