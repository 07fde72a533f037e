import numpy as np
import pytest

from svmqp import SoftMargin, solve
from svmqp.certificate import certify, score
from svmqp.certificate.segments import End, segment_gap
from svmqp.kernels import RBF
from svmqp.qp import Candidate

X = np.random.default_rng(0).normal(size=(20, 2))


@pytest.mark.parametrize("mode", ["free", "none", "penalized"])
def test_it_bounds_the_gap_all_along_the_line(mode):
    svm = SoftMargin(X, X[:, 0] * X[:, 1] > 0, kernel=RBF(1.0), intercept_mode=mode)
    unit, ends = svm.qp, []
    for C in (1.0, 3.0):
        solution = solve(svm.replace(C=C))
        point = svm.encode(solution.answer)
        ends.append(End.scored(unit, C, point.beta, score(unit, point)))
        assert ends[-1].dual == pytest.approx(solution.objective, rel=1e-12)
        assert ends[-1].offsets[0] == pytest.approx(solution.b, abs=1e-12)
        wrong = Candidate(point.beta * (1 - 1e-7), point.offsets)
        assert End.scored(unit, C, wrong.beta, score(unit, wrong)) is None
    bound = segment_gap(unit, *ends)
    for share in (0.1, 0.5, 0.9):
        C, beta, offsets = (a + share * (b - a) for a, b in zip(ends[0][:3], ends[1], strict=False))
        gap = certify(unit.scaled(C), Candidate(beta, offsets)).certificate.gap
        assert 1e-4 < gap <= bound


@pytest.mark.parametrize(("C", "mode"), [(1e3, "free"), (0.5, "none")])
def test_an_infeasible_answer_with_no_residuals_is_not_optimal(C, mode):
    """Interpolating with no intercept misses Σβ = 0, or leaves a small box."""
    svm = SoftMargin([0, 1, 5], [0, 1, 1], kernel=RBF(1.0), intercept_mode=mode)
    beta = np.linalg.solve(svm.gram.matrix(), svm.signs)
    assert End.scored(svm.qp, C, beta, score(svm.qp, Candidate(beta, np.zeros(1)))) is None
