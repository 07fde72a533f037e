"""`prove`: what it accepts. The arithmetic is in the modules that need python-flint."""

from importlib.util import find_spec

import numpy as np
from scipy import sparse

from svmqp.errors import InputError, SvmqpError, TooLargeError
from svmqp.proof.record import USE_BOUNDS, Proof, UnprovableError, combined
from svmqp.results import Result, Solution
from svmqp.svms import SVM

# Rows × support vectors, each a few microseconds: some minutes at the limit.
MOST_ENCLOSED_VALUES = 10**8
# Each nonzero value of X becomes a Python integer: some 3 GB at the limit.
MOST_DATA_VALUES = 2 * 10**7


def prove(solution: Result, *, exact: bool | None = None) -> Proof:
    """Bounds on the optimum of the solution's problem that hold despite rounding.

    Every float in the SVM is taken for the rational number that it is. The solution only suggests
    where to look: a wrong one gives wide bounds, never false ones.

    For linear and polynomial kernels, a solution with a gap of 1e-6 or less also leads to the exact
    rational optimum, if up to a few hundred rows are free; `Proof.note` says why not otherwise.
    `exact=True` seeks it from any solution, for longer, and raises if it fails; False skips it.

    Where the dual is derived, as a `Variant`'s is, there are bounds alone, and they are about the
    QP that CVXPY compiled. A `Fit` gets a proof for each machine, in `Proof.parts`.
    """
    if not isinstance(solution, Result):
        raise InputError(
            f"prove takes a Solution or a Fit, not {type(solution).__name__}.", "Solve it first."
        )
    if isinstance(solution, Solution):
        return _proof(solution, None if exact is None else bool(exact))
    each = solution.detached_solutions
    proofs = solution.problem.each_machine(
        lambda machine: prove(each[machine.number].on(machine.svm), exact=exact), n_jobs=1
    )
    return combined(proofs) if len(proofs) > 1 else proofs[0]


def _proof(solution: Solution, exact: bool | None) -> Proof:
    svm, answer, qp = solution.svm.base, solution.answer, solution.svm.qp
    is_derived = qp is None or qp.is_general
    if is_derived and exact:
        cause = "The exact optimum is sought only for a noun that states its own dual QP."
        raise UnprovableError(cause, USE_BOUNDS)
    own = answer.multipliers if is_derived else answer.alpha
    parts = (own, answer.b, answer.w, answer.expansion, answer.level)
    if not all(part is None or np.isfinite(part).all() for part in parts):
        raise UnprovableError("The solution holds NaN or infinity.", "Solve the SVM again.")
    _check_size(svm, solution)
    if find_spec("flint") is None:
        raise SvmqpError("prove needs the `proof` extra.", "Run: pip install python-flint")

    if is_derived:
        from svmqp.proof.derived import derived_proof

        return derived_proof(solution)
    from svmqp.proof.stated import stated_proof

    return stated_proof(svm, solution, exact)


def _check_size(svm: SVM, solution: Solution) -> None:
    features = svm.gram.features
    data = svm.X if features is None else features
    counts = [(data.nnz if sparse.issparse(data) else data.size, "data", MOST_DATA_VALUES)]
    if features is None:
        expansion = solution.answer.expansion
        terms = max(len(solution.support), 0 if expansion is None else np.count_nonzero(expansion))
        counts.append((svm.n_samples * int(terms), "kernel", MOST_ENCLOSED_VALUES))
    for count, kind, limit in counts:
        if count > limit:
            raise TooLargeError(
                f"This proof needs {count:,} {kind} values in exact arithmetic, and the limit is "
                f"{limit:,}.",
                "Use solution.certificate, or fewer rows.",
            )
