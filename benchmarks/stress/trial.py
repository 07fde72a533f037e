"""One problem, given to svmqp and to its peers, and what the oracle makes of each answer."""

import math
import time
import warnings
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat

import svmqp
from benchmarks.stress.oracle import UNBOUNDED, Oracle, Point, gap
from benchmarks.stress.peer import kernel_settings
from benchmarks.stress.problems import problem
from svmqp import losses
from svmqp.certificate import DEFAULT_TOL
from svmqp.numerics.rows import dense

# An optimum counts as one that float64 can hold if rounding it leaves no wider a gap.
REPRESENTABLE = 1e-10
# Against ½(Σ|α|‖φ‖)², an optimum this small is zero but for the rounding of α.
NEGLIGIBLE = 1e-28
# Against the same, the rounding of an optimum that is summed from float64 kernel values.
KERNEL_ROUNDING = 1e-14
# Against b, an f this small is the rounding of w·φ(x) − b.
SCORE_ROUNDING = 1e-14
PEERS = ("SVC", "OSQP", "ECOS", "CLARABEL")
SVC_ITERATIONS = 200_000


class Trial(NamedTuple):
    seed: int
    noun: str
    kernel: str
    #: "optimal", "refused" (rightly), "warned", or the name of a fault.
    outcome: str
    representable: bool
    gap: float
    seconds: float
    #: For each peer that applies: whether it claimed success, and its answer's true gap.
    peers: dict[str, tuple[bool, float]]


def run(seed: int, with_peers: bool = False) -> Trial:
    svm, family = problem(seed)
    started = time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result: Any = svmqp.solve(svm)
        except Exception as error:
            result = error
    seconds = time.process_time() - started

    solved = isinstance(result, svmqp.Solution)
    oracle = Oracle(result.svm if solved else svm)
    guess = (
        result.alpha * (result.level if oracle.is_nu and result.level > 0 else 1) if solved else 0
    )
    optimum, rounded = oracle.optimum(np.nan_to_num(guess + np.zeros(svm.n_samples)).tolist())
    is_zero = bool(abs(optimum) < 1e-100)
    representable = rounded is None and not svm.kernel.separates
    if rounded is not None:
        representable = is_zero or gap(*oracle.bounds(rounded)) <= REPRESENTABLE
    if solved:
        outcome, true_gap = _judge(oracle, result, optimum, is_zero, [w.category for w in caught])
    else:
        outcome, true_gap = _judge_refusal(oracle, result, optimum, rounded), math.nan
    peers = _peers(oracle) if with_peers and rounded is not None and not is_zero else {}
    return Trial(seed, type(svm).__name__, family, outcome, representable, true_gap, seconds, peers)


def _point(solution: svmqp.Solution) -> Point:
    w = solution.answer.w
    return Point(
        solution.alpha.tolist(), solution.b, None if w is None else w.tolist(), solution.level
    )


def _rounding_size(oracle: Oracle, share: float = NEGLIGIBLE) -> arb:
    mass = sum(map(abs, oracle.sums))
    return share * mass**2 * max(oracle.entries[i][i] for i in range(oracle.n))


def _judge(
    oracle: Oracle, solution: svmqp.Solution, optimum: arb, is_zero: bool, warned: list[type]
) -> tuple[str, float]:
    proof = solution.certificate
    numbers = [*solution.alpha, *solution.scores, solution.b, solution.objective]
    if not np.isfinite(numbers).all() or np.isnan([proof.primal, proof.dual, proof.gap]).any():
        return "NaN", math.nan
    primal, dual = oracle.bounds(_point(solution))
    true_gap = gap(primal, dual)
    slack = 1e-100 + abs(optimum) * 1e-30
    if proof.dual > optimum + slack or (
        math.isfinite(proof.primal) and proof.primal < optimum - slack
    ):
        return "false bounds", true_gap
    if warned != ([] if solution.status == "optimal" else [svmqp.NotOptimalWarning]):
        return "wrong warnings", true_gap
    is_zero = is_zero and not primal < 0  # Tiny features give an optimum that is merely tiny.
    if is_zero and isinstance(oracle.svm, svmqp.OneClass) and solution.status == "optimal":
        return "w = 0 not refused", true_gap
    if solution.status != "optimal":
        return "warned", true_gap
    if proof.gap == 0 and abs(optimum) <= 1e-100 + _rounding_size(oracle):
        return "optimal", 0.0
    return "optimal" if true_gap <= DEFAULT_TOL else "false optimal", true_gap


def _judge_refusal(oracle: Oracle, error: Exception, optimum: arb, rounded: Point | None) -> str:
    if isinstance(error, svmqp.NotSeparableError):
        return "refused" if optimum > UNBOUNDED else "false NotSeparableError"
    if isinstance(error, svmqp.InputError) and "w = 0" in str(error):
        # A one-class model is refused too where its f is no more than the kernel values' rounding.
        share = NEGLIGIBLE if oracle.is_nu or oracle.features is not None else KERNEL_ROUNDING
        is_zero = abs(optimum) <= 1e-100 + _rounding_size(oracle, share)
        return "refused" if is_zero or _is_level(oracle, rounded) else "false refusal"
    return f"crash: {error!r}"[:120]


def _is_level(oracle: Oracle, optimum: Point | None) -> bool:
    """Whether a one-class optimum has f = 0 on every row, as a constant feature can make it."""
    if optimum is None or optimum.w is None or not isinstance(oracle.svm, svmqp.OneClass):
        return False
    products = (oracle.features * arb_mat([[arb(value)] for value in optimum.w])).entries()
    scores = [products[row] - optimum.b for row in np.flatnonzero(oracle.svm.weights)]
    return all(abs(score) <= SCORE_ROUNDING * abs(optimum.b) for score in scores)


def _peers(oracle: Oracle) -> dict[str, tuple[bool, float]]:
    svm, results = oracle.svm, {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for peer in PEERS:
            try:
                answer = _svc(svm) if peer == "SVC" else _backend(svm, peer)
            except (svmqp.SvmqpError, ValueError):
                results[peer] = (False, math.inf)
                continue
            if answer is not None:
                results[peer] = (answer[0], gap(*oracle.bounds(answer[1])))
    return results


def _backend(svm: Any, solver: str) -> tuple[bool, Point]:
    form = "dual" if svm.gram.features is None else "primal"
    raw = svmqp.solve(svm, solver, form, polish=False).raw
    assert raw is not None
    return raw.status == "optimal", _point(raw)


def _svc(svm: Any) -> tuple[bool, Point] | None:
    from sklearn.svm import SVC

    if not (settings := kernel_settings(svm.kernel)):
        return None
    if getattr(svm, "loss", None) != losses.Hinge() or svm.intercept_mode != "free":
        return None
    model = SVC(C=svm.C, max_iter=SVC_ITERATIONS, **settings)
    model.fit(np.array(dense(svm.X)), svm.signs, np.array(svm.sample_weight))
    alpha = np.zeros(svm.n_samples)
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    w = model.coef_[0].tolist() if settings["kernel"] == "linear" else None
    return model.fit_status_ == 0, Point(alpha.tolist(), -float(model.intercept_[0]), w, None)
