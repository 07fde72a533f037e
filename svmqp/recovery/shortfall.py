"""The warning for an answer that was not certified."""

import math

from svmqp.kernels.standard import RBF, Laplacian, Polynomial
from svmqp.phrases import Message, Phrase
from svmqp.results import Solution
from svmqp.trace import Stop

# An answer with a larger error than this is not worth offering to accept.
LARGEST_USEFUL_TOL = 1e-3

CAUSES: dict[str, str] = {
    Stop.ITERATION_LIMIT: "The engine reached its iteration limit.",
    Stop.WORK_LIMIT: "The engine stalled, and higher precision would pass its work limit.",
    Stop.FLOAT64: "float64 cannot hold this optimum closely enough: only rounding is left.",
    Stop.MATRIX_ROUNDING: "The kernel matrix is PSD only to its rounding, which widens the bounds.",
}


def shortfall(solution: Solution) -> Message:
    """What is known of an answer that was not certified, why it fell short, and the remedies."""
    proof, reason = solution.certificate, _reason(solution)
    known = f"the optimum lies in [{proof.dual:.10g}, {proof.primal:.10g}]"
    if proof.kind == "residuals":
        known = "a user's terms leave no bound on the optimum"
    cause = Phrase(
        "The answer is not certified: its error is {error:.1e} against {limit}, and {known}. {why}",
        error=proof.error,
        limit=Phrase(f"{{tol={proof.tol:g}}}"),
        known=known,
        why=reason.cause,
    )
    return Message(cause, *reason.remedies)


def _reason(solution: Solution) -> Message:
    raw, stopped = solution.raw, solution.trace.stopped
    resume: str = Phrase("Pass this solution as {start} to go on from it.")
    resume = resume if raw is None else ""
    if solution.status == "user_limit":
        longer = Phrase("Raise {time_limit}.")
        return Message("The time limit was reached.", longer, resume)
    if (proof := solution.certificate).kind == "residuals" and proof.rounding > proof.tol:
        cause = "The rounding of the kernel matrix could be worth more than that."
        return Message(cause, *_conditioning(solution))
    if proof.kind == "residuals":
        return Message(
            f"{stopped.rstrip('.')}.",
            Phrase("Try {standardize=True}."),
            Phrase("Tighten its tolerance in {solver_options}."),
            Phrase("Name another backend as {solver}."),
        )
    if raw is not None and raw.answer is solution.answer:
        return Message(
            f"These are {raw.solver}'s own numbers.",
            Phrase("Use {polish=True}."),
            Phrase("Tighten its tolerance in {solver_options}."),
        )
    cause = CAUSES.get(stopped, "The engine stalled: its steps no longer narrow the gap.")
    remedies, qp = _conditioning(solution), solution.svm.qp
    if stopped == Stop.MATRIX_ROUNDING and qp is not None and qp.convexity().is_noisy:
        cause, *remedies = qp.convexity().shortfall
    elif stopped == Stop.MATRIX_ROUNDING:
        remedies = ["Give the matrix with all of float64's digits, or use a built-in kernel."]
    elif stopped == Stop.ITERATION_LIMIT:
        remedies.insert(0, resume)
    if (error := solution.certificate.error) < LARGEST_USEFUL_TOL:
        enough = 10.0 ** math.ceil(math.log10(2 * error))
        remedies.append(Phrase(f"Accept this accuracy with {{tol={enough:g}}}."))
    return Message(cause, *remedies)


def _conditioning(solution: Solution) -> list[str]:
    """The changes that make this SVM's terms cancel less."""
    svm = solution.svm.base
    remedies: list[str] = [] if svm.kernel.is_pairwise else [Phrase("Try {standardize=True}.")]
    if hasattr(svm, "C"):
        remedies.append(Phrase("Lower {C}."))
    elif svm.task == "classification":
        remedies += [Phrase("Raise {nu}.")] * hasattr(svm, "nu") + [Phrase("Use {SoftMargin}.")]
    if isinstance(svm.kernel, Polynomial):
        remedies.append(Phrase("Lower {degree} or {gamma}."))
    elif isinstance(svm.kernel, RBF | Laplacian):
        remedies.append(Phrase("Raise {gamma}."))
    return remedies
