"""`solve` and `recover`: the one place that picks a route."""

import warnings
from collections.abc import Mapping
from typing import Any

from svmqp.certificate import DEFAULT_TOL
from svmqp.engine import Clock
from svmqp.errors import InputError, NotOptimalWarning
from svmqp.inputs import as_number, as_vector, check_choice
from svmqp.qp import Candidate
from svmqp.recovery.exact import exact_solution
from svmqp.solution import Solution
from svmqp.svms import SVM, Answer, Noun, plain

ENGINE = "ENGINE"


def solve(
    svm: Noun,
    solver: str = "auto",
    form: str | None = None,
    *,
    polish: bool = True,
    tol: float = DEFAULT_TOL,
    start: Any = None,
    time_limit: float | None = None,
    solver_options: Mapping[str, Any] | None = None,
) -> Solution:
    """Solve an SVM, and certify the answer. Anything short of "optimal" warns.

    `solver` is "ENGINE", a CVXPY backend, or "auto": the engine where the SVM states a dual QP,
    else Clarabel. `tol` is the relative gap that counts as optimal. `start` is a `Solution` on the
    same rows, or an α. After `time_limit` seconds, the best answer so far is certified.
    """
    tol = as_number(tol, "tol", above=0)
    clock = Clock(None if time_limit is None else as_number(time_limit, "time_limit", least=0))
    if form is not None:
        check_choice(form, "form", ("primal", "dual"))
    return _checked(exact_solution(plain(svm), _starting_point(plain(svm), start), tol, clock))


def _starting_point(svm: SVM, start: Any) -> Candidate | None:
    if start is None:
        return None
    if not isinstance(start, Solution):
        return svm.encode(Answer(as_vector(start, svm.n_samples, "start").copy(), 0.0))
    if len(start.alpha) != svm.n_samples:
        raise InputError(
            f"start is a solution on {len(start.alpha)} rows, but this SVM has {svm.n_samples}. "
            "Give an α with one entry for each row."
        )
    return svm.encode(Answer(start.alpha.copy(), start.b, level=start.level))


def _checked(solution: Solution) -> Solution:
    if solution.status != "optimal":
        warnings.warn(_shortfall(solution), NotOptimalWarning, stacklevel=3)
    return solution


def _shortfall(solution: Solution) -> str:
    """What is known of an answer that was not certified, why it fell short, and the remedy."""
    proof = solution.certificate
    if solution.status == "user_limit":
        cause = "The time limit was reached. Raise it, or pass this solution as start=."
    elif solution.solver != ENGINE and solution.raw is None:
        cause = f"These are {solution.solver}'s own numbers. Polish them, or tighten its tolerance."
    else:
        cause = (
            "float64 cannot hold this optimum closely enough, as its terms cancel too much. "
            "Standardise X, lower C or the degree, or raise gamma."
        )
    return (
        f"The answer is not certified: its error is {proof.error:.1e} against tol={proof.tol:g}, "
        f"and the optimum lies in [{proof.dual:.10g}, {proof.primal:.10g}]. {cause}"
    )
