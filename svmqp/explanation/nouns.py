"""Each built-in noun's statement. The tests evaluate every formula at the builders' optima."""

from collections.abc import Callable

from svmqp import svms
from svmqp.explanation.losses import MARGIN, soft_margin
from svmqp.explanation.statement import Constraint, Line, remarks
from svmqp.explanation.textbook import Textbook
from svmqp.notation import monomial

RIVALS, IS_RIVAL = "for i in I for k in classes if k != y[i]", "k != y[i]"
LEAD = "f[y[i]](x[i]) - f[k](x[i])"


def hard_margin(book: Textbook) -> None:
    own = book.statement
    own.constraints.append(Constraint("margin", f"{MARGIN} >= 1", "α[i]"))
    own.gains.append("sum(α[i] for i in I)")
    own.dual_constraints.append(Line("α[i] >= 0"))
    book.function("α[i]*y[i]", "-y[i]", "α[i] > 0")


def nu_margin(book: Textbook) -> None:
    book.C = "1"
    book.statement.costs.append("-(ν*n*ρ)")
    book.hinge(f"{MARGIN} >= ρ - ζ[i]")
    book.function("α[i]*y[i]", "-(y[i]*ρ)", book.is_free)
    book.balance("sum(α[i] for i in I) == ν*n")
    book.note("A row of each class gives both b and ρ. A Solution has α, w and b divided by ρ.")


def regression(book: Textbook) -> None:
    book.statement.gains += ["sum(y[i]*α[i] for i in I)", "-(ε*sum(abs(α[i]) for i in I))"]
    _tube(book)


def nu_regression(book: Textbook) -> None:
    own = book.statement
    own.costs.append("C*ν*n*ε")
    own.gains.append("sum(y[i]*α[i] for i in I)")
    _tube(book)
    own.stationarity.append(Line("sum(α_plus[i] + α_minus[i] for i in I) == C*ν*n"))
    own.dual_constraints.append(Line("sum(abs(α[i]) for i in I) <= C*ν*n"))
    book.note("A row of each sign gives both b and ε.")


def _tube(book: Textbook) -> None:
    own, b = book.statement, "-y[i] + ε*sign(α[i])"
    own.constraints += [
        Constraint("above", "y[i] - f(x[i]) <= ε + ζ[i]", "α_plus[i]"),
        Constraint("below", "f(x[i]) - y[i] <= ε + ζ[i]", "α_minus[i]"),
        Constraint("slack", "ζ[i] >= 0", "μ[i]"),
    ]
    own.shorthand.append(Line("α[i] == α_plus[i] - α_minus[i]"))
    if book.svm.setting("squared"):
        book.charge("ζ[i]**2")
        book.ridge("1/4")
        slope, when = monomial(f"2*{book.cost}*ζ[i]"), "α[i] != 0"
        b += f" + {monomial(f'α[i]/(2*{book.cost})')}"
    else:
        book.charge("ζ[i]")
        own.dual_constraints.append(Line(f"-{book.cost} <= α[i] <= {book.cost}"))
        slope, when = book.cost, f"0 < abs(α[i]) < {book.cost}"
    own.stationarity.append(Line(f"α_plus[i] + α_minus[i] + μ[i] == {slope}"))
    book.function("α[i]", b, when)


def quantile(book: Textbook) -> None:
    own, box = book.statement, f"(τ - 1)*{book.cost} <= α[i] <= τ*{book.cost}"
    book.charge("ζ[i]")
    own.constraints += [
        Constraint("above", "ζ[i] >= τ*(y[i] - f(x[i]))", "μ_plus[i]"),
        Constraint("below", "ζ[i] >= (τ - 1)*(y[i] - f(x[i]))", "μ_minus[i]"),
    ]
    own.shorthand.append(Line("α[i] == τ*μ_plus[i] + (τ - 1)*μ_minus[i]"))
    own.stationarity.append(Line(f"μ_plus[i] + μ_minus[i] == {book.cost}"))
    own.gains.append("sum(y[i]*α[i] for i in I)")
    own.dual_constraints.append(Line(box))
    book.function("α[i]", "-y[i]", box.replace("<=", "<"))


def one_class(book: Textbook) -> None:
    book.C = "1"
    book.define()
    book.statement.costs.append("-(ν*n*b)")
    book.hinge("f(x[i]) >= -ζ[i]")
    book.squared_norm("α[i]")
    book.balance("sum(α[i] for i in I) == ν*n")
    book.offset(f"b == w @ {book.point}", book.is_free)


def svdd(book: Textbook) -> None:
    own, distance, book.C = book.statement, f"norm({book.point} - w)**2", "1/(ν*n)"
    book.define("f(x) == R2 - norm({x} - w)**2")
    own.costs.append("R2")
    book.hinge(f"{distance} <= R2 + ζ[i]")
    book.balance("sum(α[i] for i in I) == 1")
    own.gains += [
        f"sum(α[i] * {book.K.replace('j', 'i')} for i in I)",
        f"-sum(α[i]*α[j]*{book.K} for i in I for j in I)",
    ]
    centre = Line(f"w == sum(α[i] * {book.point} for i in I)")
    own.stationarity.insert(0, centre)
    own.recovery += [centre, Line("b == 1/2 * (norm(w)**2 - R2)")]
    book.offset(f"R2 == {distance}", book.is_free)


def ranking(book: Textbook) -> None:
    own, book.intercept, pairs = book.statement, "none", "for i, j in pairs"
    book.weight = book.weight.replace("[i]", "[i, j]")
    book.define()
    book.hinge("f(x[i]) - f(x[j]) >= 1 - ζ[i, j]", "i, j", pairs)
    own.shorthand.append(Line("β[i] == sum(α[i, j] - α[j, i] for j in I)"))
    own.shorthand += remarks(["αᵢⱼ is 0 unless (i, j) is a pair."])
    own.gains.append(f"sum(α[i, j] {pairs})")
    book.squared_norm("β[i]")
    book.note("A Solution's alpha is β.")


def ordinal(book: Textbook) -> None:
    own, book.intercept, loops = book.statement, "none", "for i in I for k in classes"
    book.define()
    own.definitions += remarks(["yᵢₖ is +1 if row i is above rank k, and otherwise −1."])
    book.hinge("y[i, k]*(f(x[i]) - b[k]) >= 1 - ζ[i, k]", "i, k", loops)
    own.shorthand.append(Line("β[i] == sum(α[i, k]*y[i, k] for k in classes)"))
    own.gains.append(f"sum(α[i, k] {loops})")
    book.squared_norm("β[i]")
    book.balance("sum(α[i, k]*y[i, k] for i in I) == 0")
    book.offset(f"b[k] == w @ {book.point} - y[i, k]", f"0 < α[i, k] < {book.cost}")
    book.note("A Solution's alpha is β, and its level holds the thresholds bₖ.")


def crammer_singer(book: Textbook) -> None:
    own, spent = book.statement, "sum(α[i, l] for l in classes)"
    book.charge("ζ[i]")
    own.constraints += [
        Constraint("margin", f"{LEAD} >= 1 - ζ[i]", "α[i, k]", RIVALS, IS_RIVAL),
        Constraint("slack", "ζ[i] >= 0", "μ[i]"),
    ]
    own.stationarity.append(Line(f"μ[i] + {spent} == {book.cost}"))
    own.dual_constraints += [Line("α[i, k] >= 0"), Line(f"{spent} <= {book.cost}")]
    _against_rivals(book, f"0 < α[i, k] <= {spent} < {book.cost}")


def weston_watkins(book: Textbook) -> None:
    book.hinge(f"{LEAD} >= 1 - ζ[i, k]", "i, k", RIVALS, IS_RIVAL)
    _against_rivals(book, f"0 < α[i, k] < {book.cost}")


def _against_rivals(book: Textbook, is_free: str) -> None:
    own = book.statement
    book.define("f[k](x) == w[k] @ {x} - b[k]")
    own.shorthand += [
        Line("α[i, k] == 0", "k == y[i]"),
        Line("β[i, k] == sum(α[i, l] for l in classes)", "k == y[i]"),
        Line("β[i, k] == -α[i, k]", IS_RIVAL),
    ]
    own.gains.append("sum(α[i, k] for i in I for k in classes)")
    book.squared_norm("β[i, k]", "[k]")
    if book.intercept == "free":
        book.balance("sum(β[i, k] for i in I) == 0")
        book.offset(f"b[y[i]] - b[k] == (w[y[i]] - w[k]) @ {book.point} - 1", is_free)
        own.recovery.append(Line("sum(b[k] for k in classes) == 0", remark="centre"))
    book.note("A Solution's alpha is β.")


WRITERS: dict[type, Callable[[Textbook], None]] = {
    svms.HardMargin: hard_margin,
    svms.SoftMargin: soft_margin,
    svms.NuMargin: nu_margin,
    svms.Regression: regression,
    svms.NuRegression: nu_regression,
    svms.Quantile: quantile,
    svms.OneClass: one_class,
    svms.SVDD: svdd,
    svms.Ranking: ranking,
    svms.Ordinal: ordinal,
    svms.CrammerSinger: crammer_singer,
    svms.WestonWatkins: weston_watkins,
}
