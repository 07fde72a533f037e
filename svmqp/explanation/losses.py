"""The soft margin's statement, for each loss and penalty."""

import math
from typing import Any

from svmqp.explanation.statement import Constraint, Line
from svmqp.explanation.textbook import Textbook
from svmqp.losses import Hinge, HuberHinge, LeastSquares, Logistic, Pinball, SquaredHinge
from svmqp.notation import monomial, total

MARGIN = "y[i]*f(x[i])"
AT_LEAST = Constraint("margin", f"{MARGIN} >= 1 - ζ[i]", "α[i]")
EXACTLY = Constraint("margin", f"{MARGIN} == 1 - ζ[i]", "α[i]")
#: The margin yᵢf(xᵢ) as α gives it, and the rows where it does.
Known = tuple[str, str]


def soft_margin(book: Textbook) -> None:
    own, svm = book.statement, book.svm
    own.gains.append("sum(α[i] for i in I)")
    margin, when = LOSSES.get(type(svm.loss), _any_loss)(book)
    if svm.penalty == "l2" and (margin or book.intercept != "free"):
        book.function("α[i]*y[i]", f"-(y[i] * ({margin}))", when)
    else:
        book.define()
        (book.squared_norm if svm.penalty == "l2" else book.absolute_norm)("α[i]*y[i]")
        if book.intercept == "free":
            book.balance("sum(α[i]*y[i] for i in I) == 0")
        own.recovery += [Line(f"{MARGIN} == {margin}", when)] if margin else []
        book.note("The unknowns that are left are the multipliers of the dual's constraints.")


def _hinge(book: Textbook) -> Known:
    book.hinge(AT_LEAST.relation)
    return "1", book.is_free


def _squares(book: Textbook, constraint: Constraint) -> str:
    own = book.statement
    book.charge("ζ[i]**2")
    own.constraints.append(constraint)
    own.stationarity.append(Line(f"α[i] == {monomial(f'2*{book.cost}*ζ[i]')}"))
    book.ridge("1/4")
    return f"1 - {monomial(f'α[i]/(2*{book.cost})')}"


def _squared_hinge(book: Textbook) -> Known:
    book.statement.dual_constraints.append(Line("α[i] >= 0"))
    return _squares(book, AT_LEAST), "α[i] > 0"


def _least_squares(book: Textbook) -> Known:
    return _squares(book, EXACTLY), ""


def _huber(book: Textbook) -> Known:
    own = book.statement
    book.charge("h(ζ[i])")
    own.primal_notes += [
        Line("h(t) == t**2/(2*δ)", "abs(t) <= δ"),
        Line("h(t) == abs(t) - δ/2", "abs(t) > δ"),
    ]
    own.constraints.append(AT_LEAST)
    own.stationarity.append(Line(f"α[i] == {book.cost} * min(ζ[i]/δ, 1)"))
    book.ridge("δ/2")
    own.dual_constraints.append(Line(f"0 <= α[i] <= {book.cost}"))
    return f"1 - {monomial(f'δ*α[i]/{book.cost}')}", book.is_free


def _pinball(book: Textbook) -> Known:
    own, least = book.statement, "-" + monomial(f"τ*{book.cost}")
    book.charge("ζ[i]")
    own.constraints += [
        AT_LEAST._replace(multiplier="μ_plus[i]"),
        Constraint("beyond", f"ζ[i] >= τ*({MARGIN} - 1)", "μ_minus[i]"),
    ]
    own.shorthand.append(Line("α[i] == μ_plus[i] - τ*μ_minus[i]"))
    own.stationarity.append(Line(f"μ_plus[i] + μ_minus[i] == {book.cost}"))
    own.dual_constraints.append(Line(f"{least} <= α[i] <= {book.cost}"))
    return "1", f"{least} < α[i] < {book.cost}"


def _logistic(book: Textbook) -> Known:
    own, share = book.statement, monomial(f"α[i]/{book.cost}")
    book.charge("log(1 + exp(-m[i]))")
    own.constraints.append(Constraint("margin", f"{MARGIN} == m[i]", "α[i]"))
    own.stationarity.append(Line(f"{share} == 1/(1 + exp(m[i]))"))
    own.gains = [f"({book.C}) * sum({book.weight} * H({share}) for i in I)"]
    own.dual_constraints.append(Line(f"0 <= α[i] <= {book.cost}"))
    own.dual_notes.append(Line("H(t) == -(t*log(t)) - (1 - t)*log(1 - t)"))
    return f"log({monomial(f'{book.cost}/α[i]')} - 1)", ""


def _any_loss(book: Textbook) -> Known:
    """By its convex conjugate. Fenchel's inequality is tight just where ζ is stationary."""
    own, share, loss = book.statement, monomial(f"α[i]/{book.cost}"), book.svm.loss
    book.charge("loss(ζ[i])")
    own.constraints.append(EXACTLY)
    own.stationarity.append(Line(f"loss(ζ[i]) + conjugate({share}) == {share} * ζ[i]"))
    own.gains.append(f"-(({book.C}) * sum({book.weight} * conjugate({share}) for i in I))")
    if (box := loss.conjugate) is None:
        own.dual_notes.append(Line(remark="conjugate(t) is the largest t ζ − loss(ζ) over all ζ."))
        return "", ""
    lower, upper, ridge = map(float, box)
    ends = [total(f"{end!r} * {book.cost}") if end else "0" for end in (lower, upper)]
    sides = [ends[0]] * math.isfinite(lower) + ["α[i]"] + [ends[1]] * math.isfinite(upper)
    own.dual_constraints += [Line(" <= ".join(sides))] * (len(sides) > 1)
    own.dual_notes.append(Line(f"conjugate(t) == {f'{ridge / 2!r} * t**2' if ridge else 0}"))
    return f"1 - {ridge!r} * {share}" if ridge else "1", " < ".join(sides) * (len(sides) > 1)


LOSSES: dict[type, Any] = {
    Hinge: _hinge,
    SquaredHinge: _squared_hinge,
    LeastSquares: _least_squares,
    HuberHinge: _huber,
    Pinball: _pinball,
    Logistic: _logistic,
}
