"""Checks on a solver that Python can call."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, overload

from svmqp.errors import InputError, SvmqpError
from svmqp.svms import Noun
from svmqp.testing.report import Baseline, Grade, Report, known_failures
from svmqp.testing.suite import KERNELS, Instance, instances
from svmqp.verification import Verdict, verify
from svmqp.verification.tolerances import VERIFY_TOL, Criteria

Solver = Callable[[Any], Mapping[str, Any]]


class InconclusiveError(SvmqpError):
    """The answer could be neither passed nor failed."""


@overload
def assert_optimal(subject: Report, /) -> Report: ...
@overload
def assert_optimal(subject: Noun | Verdict, /, **answer: Any) -> Verdict: ...
def assert_optimal(subject: Noun | Verdict | Report, /, **answer: Any) -> Verdict | Report:
    """Raise `AssertionError`, with the whole verdict as its text, unless the answer is optimal.

    Give an SVM and `verify`'s keywords, a verdict such as `verify_model`'s, or a suite's report.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line.
    if isinstance(subject, Verdict | Report) and answer:
        raise InputError(
            "A verdict is already made.", f"Give {next(iter(answer))} to the verifier."
        )
    verdict = subject if isinstance(subject, Verdict | Report) else verify(subject, **answer)
    if verdict.outcome == "inconclusive":
        raise InconclusiveError(repr(verdict))
    if verdict.outcome != "optimal":
        raise AssertionError(repr(verdict))
    return verdict


def check_solver(
    fn: Solver,
    *,
    seed: int = 0,
    kernels: str | Iterable[str] = KERNELS,
    problems: str | Iterable[str] = "two_classes",
    tol: float = VERIFY_TOL,
    kkt_tol: float | None = None,
    precision: str | None = None,
    baseline: Baseline = (),
) -> Report:
    """Run a solver over the suite's `instances`, and verify each answer.

    `fn(svm)` gets a `SoftMargin` with `X`, `y` as ±1, `C` and `kernel`, and returns a dict
    with `alpha` or `w`, and `b` or `intercept`. An exception in it fails that instance alone.
    Other `problems` give it other nouns.

    `baseline` holds known failures, which leave the report true: their names, an earlier report,
    or a JSON file with either.
    """
    if not callable(fn):
        raise InputError(f"check_solver takes a function of an SVM, not {type(fn).__name__}.")
    # A bad setting is the caller's error, and must not be marked against the solver.
    Criteria(tol, precision or "float64", kkt_tol=kkt_tol)
    settings = {"tol": tol, "kkt_tol": kkt_tol, "precision": precision}
    suite, known = instances(seed, kernels=kernels, problems=problems), known_failures(baseline)
    return Report(tuple(_grade(fn, item, settings) for item in suite), known)


def _grade(fn: Solver, instance: Instance, settings: dict[str, Any]) -> Grade:
    try:
        answer = fn(instance.svm)
    except Exception as error:
        return Grade(instance.name, error=f"The solver raised {type(error).__name__}: {error}")
    if not isinstance(answer, Mapping):
        cause = f"The solver returned {type(answer).__name__}. Return a dict with alpha or w."
        return Grade(instance.name, error=cause)
    return Grade.of(instance.name, instance.svm, answer, **settings)
