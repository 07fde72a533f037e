"""`explain`: which statement a problem gets, and what is said about its data."""

import re
from typing import Any

import numpy as np

from svmqp.errors import InputError
from svmqp.explanation.layout import Explanation
from svmqp.explanation.losses import LOSSES
from svmqp.explanation.nouns import WRITERS
from svmqp.explanation.statement import Statement, counted, remarks
from svmqp.explanation.textbook import Textbook
from svmqp.kernels import Kernel, Linear
from svmqp.losses import Hinge, Logistic, Loss
from svmqp.preparation.steps import accepts
from svmqp.results.reading import Result
from svmqp.svms import SVM, Classifier, Problem, SoftMargin, describe
from svmqp.svms.problem import check_problem


def explain(*problems: Any, with_data: bool = True) -> Explanation:
    """The primal, the Lagrangian, the dual, the KKT conditions and the way back to w and b.

    Each of `problems` is an SVM, a variant, many classes, an `SVMProblem` or a result; several
    stand side by side. Nothing is solved. With `with_data=False`, no count or label is shown.
    """
    if not problems:
        raise InputError("There is nothing to explain.", "Give an SVM, such as SoftMargin(X, y).")
    return Explanation(tuple(_statement(each, with_data) for each in problems))


def stand_in(kind: type[SVM], kernel: Kernel, multi_class: str | None, **settings: Any) -> Problem:
    """A problem on a few made-up rows, to be explained without its data."""
    count = 3 if multi_class else 2
    X = [letter * 99 for letter in "abc"[:count]] if accepts(kernel, ["text"]) else np.eye(count)
    settings |= {"class_weight": {0: 2}} if settings.get("class_weight") else {}
    settings.pop("order", None)
    y = np.arange(count)
    return describe(kind, X, y, kernel=kernel, multi_class=multi_class or "ovo", **settings)


def _statement(given: Any, with_data: bool) -> Statement:
    formulation = getattr(given, "formulation", None)
    whole = (
        formulation.svm if formulation else given.problem if isinstance(given, Result) else given
    )
    check_problem(whole)
    svm = whole.machines()[0].svm
    is_weighted = bool((whole.weights != 1).any() or (whole.sample_weight != 1).any())
    statement, noun = None, svm.base
    loss, penalty = noun.setting("loss") or Hinge(), noun.setting("penalty")
    if type(noun) in WRITERS and isinstance(loss, Loss) and not callable(penalty):
        WRITERS[type(noun)](book := Textbook(noun, is_weighted))
        statement = book.statement
        if type(noun) is SoftMargin and book.norm != "1/2":
            statement.recovery += remarks([_standard_scale(noun, with_data and svm is whole)])
    has_parameter = formulation is not None and formulation.C is not None
    if statement is None or svm.change is not None or has_parameter:
        from svmqp.explanation.written import written_statement  # It alone needs CVXPY.

        # Added terms speak of the builder's ζ and b, which these statements do not have.
        is_shared = type(loss) in LOSSES.keys() - {Logistic} and not noun.is_sphere
        statement = written_statement(svm, formulation and given, statement if is_shared else None)
    statement.title = _title(whole)
    statement.definitions += remarks(_remarks(whole, statement, with_data))
    if with_data and svm is whole and _uses("n", statement):
        statement.values["n"] = float(whole.sample_weight.sum())
    return statement


def _standard_scale(svm: SoftMargin, with_numbers: bool) -> str:
    numbers = f", with C = {svm.equivalent_C:.6g}" * with_numbers
    factor = f"{svm.objective_scale:.6g}" if with_numbers else "twice the factor of ‖w‖²"
    return (
        f"A Solution is on the standard scale, ½‖w‖² + C Σζ{numbers}. Its α and its objective are "
        f"these divided by {factor}."
    )


def _title(problem: Problem) -> str:
    def listed(settings: Any) -> str:
        return ", ".join(f"{name}={_brief(value)}" for name, value in settings.items())

    settings = problem.telling_settings()
    settings.pop("class_weight", None)
    title = f"{problem.kind.__name__}({listed(settings)})"
    if problem.change is None:
        return title
    return f"{title}, {problem.change_name}" + f"({listed(problem.params)})" * bool(problem.params)


def _brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    text = str(getattr(value, "__name__", None) or repr(value))
    text = re.sub(r"\d+\.\d{7,}|\d+\.0\b", lambda digits: f"{float(digits[0]):.6g}", text)
    return text if len(text) <= 80 and "\n" not in text else "…"


def _remarks(problem: Problem, statement: Statement, with_data: bool) -> list[str]:
    is_paired, is_split = problem.task == "ranking", problem.multi_class != "single"
    rows = counted(problem.n_samples, "row") if with_data else "rows"
    found = [_split(problem, with_data)] if is_split else []
    if is_paired:
        found.append(f"i runs over the {rows}, and Σᵢⱼ over the pairs, in which i should lead.")
    elif not is_split:
        found.append(f"i runs over the {rows}.")
    if issubclass(problem.kind, Classifier) and not is_split:
        assert problem.classes is not None
        low, high = problem.classes.tolist()
        found.append(
            f"yᵢ is +1 for class {high!r}, and −1 for {low!r}." if with_data else "yᵢ is ±1."
        )
    elif problem.is_ordinal or (problem.outputs and problem.classes is not None):
        found[-1] += f" k runs over the {'thresholds' if problem.is_ordinal else 'classes'}."
    if is_weighted := _uses(r"s(?=\[i)", statement):
        has_classes = getattr(problem, "class_weight", None) is not None
        found.append(
            f"{'sᵢⱼ is the pair' if is_paired else 'sᵢ is the row'}'s sample weight"
            f"{', times its class weight' * has_classes}."
        )
    if not problem.weights.all():
        found.append("A row of weight 0 is left out.")
    if _uses("n", statement):
        found.append(
            f"n is the {'sum of the sample weights' if is_weighted else 'number of rows'}."
        )
    if _uses("B", statement):
        found.append("B is the intercept's scaling.")
    if type(problem.kernel) is not Linear:
        found.append(f"φ is the feature map of {_brief(problem.kernel)}.")
    if problem.preparation.standardize:
        found.append("x is a row after standardising.")
    return found


def _split(problem: Problem, with_data: bool) -> str:
    assert problem.classes is not None
    counts = f"The {len(problem.classes):,} classes give {len(problem.machines()):,} machines. "
    if problem.multi_class == "ovo":
        how = (
            "One-vs-one: each pair of classes has this problem, on its own rows i, with yᵢ = +1 "
            "for the later class and −1 for the earlier. The class with the most votes wins."
        )
    else:
        how = (
            "One-vs-rest: each class has this problem, on every row i, with yᵢ = +1 for that class "
            "and −1 for the rest. The class with the top score wins."
        )
    first = " Any sizes below are the first machine's." * (problem.change is not None)
    return counts * with_data + how + first


def _uses(letter: str, statement: Statement) -> bool:
    return any(re.search(rf"\b{letter}\b", cost) for cost in statement.costs)
