"""One line of a comparison."""

from dataclasses import dataclass, field, fields
from typing import Any

from svmqp.comparison.trial import Failure, Trial
from svmqp.conventions import Convention
from svmqp.errors import InputError
from svmqp.inputs import as_labels, as_vector, in_order
from svmqp.model.quality import default_score
from svmqp.solution import Solution, offset_distance, shown_gap, weight_distance
from svmqp.svms import SVM, Classifier, Noun, SoftMargin, plain


@dataclass(frozen=True, eq=False)
class Row:
    """One SVM in one form on one solver. What does not apply, or was not reached, is None."""

    name: str
    form: str
    solver: str
    #: The certificate's, after polishing. With no solution: "infeasible" for classes that cannot
    #: be separated, "user_limit" for a solver that was stopped, and otherwise "solver_error".
    status: str
    #: Building the problem and running the solver, without polishing.
    seconds: float | None = None
    #: What the solver claimed, and the true gap of its own answer.
    raw_status: str | None = None
    raw_gap: float | None = None
    #: How far its own answer is from the exact optimum: ‖w − w*‖ / ‖w*‖, and |b − b*|.
    w_distance: float | None = None
    b_distance: float | None = None
    #: From here on, after polishing.
    gap: float | None = None
    #: "duality gap"; or "residuals", and then each gap is the largest KKT residual instead.
    evidence: str | None = None
    objective: float | None = None
    margin: float | None = None
    n_support: int | None = None
    #: On the test set: accuracy, or R² for regression.
    score: float | None = None
    #: C on the standard scale; and for a convention, its objective's formula and value.
    C: float | None = None
    convention: str | None = None
    stated_objective: float | None = None
    #: Why there is no solution.
    error: str | None = None
    solution: Solution | None = field(default=None, repr=False)

    def values(self) -> dict[str, Any]:
        """Every field but `solution`."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.repr}


class HeldOut:
    """A test set, checked against an SVM before any solving starts."""

    def __init__(self, test: Any, svm: SVM) -> None:
        if not isinstance(test, tuple | list) or len(test) != 2:
            raise InputError("test must be a pair, as in test=(X_test, y_test).")
        self.X = svm.kernel.points(in_order(test[0], svm.columns), "test's X")
        if self.X.shape[1:] != svm.X.shape[1:]:
            raise InputError(
                f"test's X has shape {self.X.shape} and the training X {svm.X.shape}: their "
                "columns must match."
            )
        self.is_regression = svm.task == "regression"
        read = as_vector if self.is_regression else as_labels
        self.y = read(test[1], self.X.shape[0], "test's y")
        labels = svm.classes.tolist() if isinstance(svm, Classifier) else [-1, 1]
        if not self.is_regression and (unknown := [v for v in self.y.tolist() if v not in labels]):
            raise InputError(
                f"test's y has the label {unknown[0]!r}, but this SVM's labels are {labels}."
            )

    def score(self, solution: Solution) -> float:
        return default_score(solution.model.task, solution.predict(self.X), self.y)


def measure(
    name: str,
    trial: Trial,
    outcome: Solution | Failure,
    optimum: Solution | None,
    test: HeldOut | None,
) -> Row:
    """`optimum` is the exact solution of the same SVM, if one is known."""
    heading = (name, trial.form, trial.solver, outcome.status)
    if isinstance(outcome, Failure):
        return Row(*heading, error=outcome.message, **_scaling(trial.svm, None))
    raw = outcome.raw or outcome
    return Row(
        *heading,
        seconds=raw.seconds,
        raw_status=raw.status,
        raw_gap=shown_gap(raw),
        w_distance=_relative_distance(raw, optimum) if optimum else None,
        b_distance=offset_distance(raw.b, optimum) if optimum else None,
        gap=shown_gap(outcome),
        evidence=outcome.certificate.kind,
        objective=outcome.objective,
        margin=outcome.margin,
        n_support=len(outcome.support),
        score=test.score(outcome) if test else None,
        solution=outcome,
        **_scaling(trial.svm, outcome.objective),
    )


def _relative_distance(raw: Solution, optimum: Solution) -> float:
    return 0.0 if raw is optimum else weight_distance(raw, optimum) / (optimum.norm or 1.0)


def _scaling(noun: Noun, objective: float | None) -> dict[str, Any]:
    svm = plain(noun)
    if not (isinstance(svm, SoftMargin) and isinstance(svm.C, Convention)):
        return {"C": getattr(svm, "C", None)}
    stated = None if objective is None else objective * svm.objective_scale
    return {"C": svm.equivalent_C, "convention": svm.C.formula, "stated_objective": stated}
