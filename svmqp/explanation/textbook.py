"""What the nouns' statements share: f, the penalty, the intercept, the weights and the slacks."""

from dataclasses import fields
from typing import Any

from svmqp.conventions import Convention, InverseC, Lambda, MeanLoss, Pegasos, Unhalved
from svmqp.explanation.statement import Constraint, Line, Statement, remarks
from svmqp.kernels import RBF, Laplacian, Linear, Polynomial, Sigmoid
from svmqp.notation import monomial, total

#: What multiplies ‖w‖², and what multiplies the sum of the losses.
CONVENTIONS: dict[type, tuple[str, str]] = {
    Unhalved: ("1", "C"),
    MeanLoss: ("1", "C/n"),
    Lambda: ("λ", "1/n"),
    Pegasos: ("λ/2", "1/n"),
    InverseC: ("λ/(2*n)", "1/n"),
}
KERNELS: dict[type, str] = {
    RBF: "exp(-γ*norm(x[i] - x[j])**2)",
    Laplacian: "exp(-γ*norm(x[i] - x[j], 1))",
    Polynomial: "(γ*(x[i] @ x[j]) + r)**d",
    Sigmoid: "tanh(γ*(x[i] @ x[j]) + r)",
}
LETTERS = {
    "C": "C", "lam": "λ", "nu": "ν", "epsilon": "ε", "tau": "τ", "delta": "δ", "gamma": "γ",
    "coef0": "r", "degree": "d",
}  # fmt: skip


class Textbook:
    """Writes one noun's `statement`, in the letters that its settings call for."""

    def __init__(self, svm: Any, is_weighted: bool) -> None:
        self.svm, self.statement = svm, Statement()
        #: What multiplies ‖w‖², what multiplies the sum of the losses, and row i's weight.
        self.norm, self.C, self.weight = "1/2", "C", "s[i]" if is_weighted else "1"
        self.intercept = svm.setting("intercept_mode") or "free"
        is_linear = type(svm.kernel) is Linear
        self.point, self.K = ("x[i]", "(x[i] @ x[j])") if is_linear else ("φ(x[i])", "K[i, j]")
        C, kernel = svm.setting("C"), svm.gram.kernel
        for holder in (svm, C, svm.setting("loss"), kernel if type(kernel) in KERNELS else None):
            self._record(holder)
        if type(C) in CONVENTIONS:
            self.norm, self.C = CONVENTIONS[type(C)]
        elif isinstance(C, Convention):
            self.norm, self.C = "a", "c"
            a, c = C.coefficients(float(svm.sample_weight.sum()))
            self.statement.values |= {"a": a, "c": c}
        if self.intercept == "penalized":
            self.statement.values["B"] = svm.intercept_scaling

    @property
    def cost(self) -> str:
        """Of a unit of row i's loss."""
        return monomial(f"({self.C})*{self.weight}")

    @property
    def is_free(self) -> str:
        return f"0 < α[i] < {self.cost}"

    def define(self, f: str = "f(x) == w @ {x} - b") -> None:
        f = f.format(x=self.point.replace("[i]", ""))
        lines, kernel = self.statement.definitions, self.svm.gram.kernel
        lines.append(Line(f.partition(" - b")[0] if self.intercept == "none" else f))
        if type(kernel) in KERNELS:
            lines.append(Line(f"K[i, j] == φ(x[i]) @ φ(x[j]) == {KERNELS[type(kernel)]}"))
        elif type(kernel) is not Linear:
            lines.append(Line("K[i, j] == φ(x[i]) @ φ(x[j])"))

    def charge(self, loss: str, loops: str = "for i in I") -> None:
        self.statement.costs.append(f"({self.C}) * sum({self.weight} * {loss} {loops})")

    def ridge(self, factor: str) -> None:
        """What a squared loss costs the dual: `factor` times Σ αᵢ²/Cᵢ."""
        scale, each = monomial(f"({factor})/({self.C})"), monomial(f"α[i]**2/{self.weight}")
        self.statement.gains.append(f"-({scale} * sum({each} for i in I))")

    def hinge(self, margin: str, at: str = "i", loops: str = "for i in I", when: str = "") -> None:
        """A slack for each entry of the constraint `margin`, at a linear cost."""
        self.charge(f"ζ[{at}]", loops)
        self.statement.constraints += [
            Constraint("margin", margin, f"α[{at}]", loops, when),
            Constraint("slack", f"ζ[{at}] >= 0", f"μ[{at}]", loops, when),
        ]
        self.statement.stationarity.append(Line(f"α[{at}] + μ[{at}] == {self.cost}", when))
        self.statement.dual_constraints.append(Line(f"0 <= α[{at}] <= {self.cost}", when))

    def balance(self, relation: str) -> None:
        """What stationarity in an unknown with no penalty asks of the multipliers."""
        self.statement.stationarity.append(Line(relation))
        self.statement.dual_constraints.append(Line(relation))

    def squared_norm(self, coefficient: str, each: str = "") -> None:
        """The L2 penalty, where `coefficient` is row i's in w. `each` is "[k]" for k functions."""
        own, loop = self.statement, " for k in classes" * bool(each)
        size = f"norm(w{each})**2"
        if self.intercept == "penalized":
            size = f"({size} + (b{each}/B)**2)"
        own.costs.insert(0, f"({self.norm}) * " + (f"sum({size}{loop})" if each else size))
        pair = _paired(coefficient)
        K = f"({self.K} + B**2)" if self.intercept == "penalized" else self.K
        half, whole = (monomial(f"1/({factor}*({self.norm}))") for factor in (4, 2))
        own.gains.append(f"-({half} * sum({pair} * {K}{loop} for i in I for j in I))")
        lines = [Line(f"w{each} == {whole} * sum({coefficient} * {self.point} for i in I)")]
        if self.intercept == "penalized":
            factor = monomial(f"B**2/(2*({self.norm}))")
            lines.append(Line(f"b{each} == -({factor} * sum({coefficient} for i in I))"))
        own.stationarity[:0], own.recovery[:0] = lines, lines

    def absolute_norm(self, coefficient: str) -> None:
        """The L1 penalty."""
        own, price = self.statement, monomial(f"2*({self.norm})")
        size, entry = "norm(w, 1)", f"sum({coefficient} * {self.point}[j] for i in I)"
        entry = entry.replace("x[i][j]", "x[i, j]")
        # Each unknown, with the slope that its penalty must match, and the most that that can be.
        slopes = {"w[j]": (entry, price)}
        if self.intercept == "penalized":
            size = f"({size} + abs(b)/B)"
            slopes["b"] = f"-sum({coefficient} for i in I)", monomial(f"{price}/B")
        own.costs.insert(0, f"{price} * {size}")
        for unknown, (slope, most) in slopes.items():
            self.balance(f"abs({slope.lstrip('-')}) <= {most}")
            own.stationarity.append(Line(f"{slope} == {most} * sign({unknown})", f"{unknown} != 0"))
            own.recovery.append(Line(f"{unknown} == 0", f"abs({slope.lstrip('-')}) < {most}"))

    def function(self, coefficient: str, b: str, when: str) -> None:
        """One f with the L2 penalty. Where b is free, it is w·φ(xᵢ) + `b` at the rows `when`."""
        self.define()
        self.squared_norm(coefficient)
        if self.intercept == "free":
            self.balance(f"sum({coefficient} for i in I) == 0")
            self.offset(f"b == {total(f'w @ {self.point}', b)}", when)

    def offset(self, relation: str, when: str) -> None:
        self.statement.recovery.append(Line(relation, when))
        if when.count("<") == 2:
            self.note("With no such row, any value within the KKT conditions serves.")

    def note(self, text: str) -> None:
        self.statement.recovery += remarks([text])

    def _record(self, holder: Any) -> None:
        if holder is self.svm or type(holder).__module__.startswith("svmqp."):
            for name in (item.name for item in fields(holder) if item.name in LETTERS):
                if isinstance(value := getattr(holder, name), int | float):
                    self.statement.values[LETTERS[name]] = value


def _paired(coefficient: str) -> str:
    """αᵢyᵢ gives αᵢαⱼyᵢyⱼ."""
    return "*".join(f"{each}*{each.replace('[i', '[j')}" for each in coefficient.split("*"))
