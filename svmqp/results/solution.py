"""The answer to one machine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmqp.arrays import Indices, Interval, Vector
from svmqp.certificate import Certificate
from svmqp.results.reading import Absent, AbsentError, Result
from svmqp.svms import Answer, Noun
from svmqp.tables import Table, Tabulated
from svmqp.trace import Trace


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Result, Tabulated):
    """An SVM's answer, f(x) = w·φ(x) − b, with the certificate that judged it.

    With several outputs, `w`, `alpha` and `scores` have a column for each, and `b` an entry.
    """

    svm: Noun
    #: α, b, and the model as `w` or as `expansion`.
    answer: Answer
    #: f at the training rows, and how far rounding may have moved it.
    scores: Vector
    score_error: float
    #: ‖w‖, in feature space.
    norm: float
    #: Every optimal b; in a variant, with its own unknowns held, but for slacks.
    b_interval: Interval
    objective: float
    certificate: Certificate
    #: The certificate's; on a `raw` solution alone, what the backend claimed.
    status: str
    solver: str
    form: str
    #: Wall time; on a `raw` solution, that of building the problem and running the backend.
    seconds: float = 0.0
    trace: Trace = field(default_factory=Trace)
    #: The backend's answer before polishing.
    raw: "Solution | None" = None
    #: The values of an extension's own variables, and of its constraints' multipliers, by name.
    variables: Mapping[str, Any] = field(default_factory=dict)
    multipliers: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for array in (self.scores, self.answer.alpha, self.answer.w, self.answer.expansion):
            if isinstance(array, np.ndarray):
                array.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    @property
    def w(self) -> Vector:
        if self.answer.w is None:
            raise AbsentError(
                f"{self.svm.kernel!r} has no explicit features, so w is not a vector.",
                "Use decision_function(X) for f, alpha for the coefficients and margin for 1/‖w‖.",
            )
        return self.answer.w

    @property
    def b(self) -> Any:
        return self.answer.b

    @property
    def intercept(self) -> Any:
        return 0.0 - self.b

    @property
    def alpha(self) -> Vector:
        return self.answer.alpha

    @property
    def level(self) -> Any:
        """ρ for `NuMargin`, ε for `NuRegression`, R² for `SVDD`, and `Ordinal`'s thresholds."""
        return self.answer.level

    @property
    def zeta(self) -> Vector:
        """The slacks, with exact zeros on the margin."""
        slacks = self.svm.slacks(self.scores, self.level)
        return np.where(np.abs(slacks) <= self.score_error, 0.0, slacks)

    @property
    def support(self) -> Indices:
        return np.flatnonzero(self.alpha.reshape(len(self.alpha), -1).any(axis=1))

    @property
    def margin(self) -> float:
        """1/‖w‖: half the width of the band."""
        return 1 / self.norm if self.norm else math.inf

    @property
    def gap(self) -> float:
        return self.certificate.gap

    @property
    def shown_gap(self) -> float:
        """The gap; or the largest KKT residual, where the problem is no QP and has no bound."""
        return self.certificate.error if self.certificate.kind == "residuals" else self.gap

    @property
    def problem(self) -> Noun:
        return self.svm

    @property
    def solutions(self) -> list["Solution"]:
        return [self]

    detached_solutions = solutions

    def on(self, svm: Noun) -> "Solution":
        """The same numbers, as the answer to a noun that was made again."""
        return (
            self if svm is self.svm else replace(self, svm=svm, raw=self.raw and self.raw.on(svm))
        )

    def detached(self) -> "Solution":
        """Without its noun, which holds a copy of its rows: to send, or to keep many of."""
        return self.on(Absent())  # type: ignore[arg-type]

    def to_table(self) -> Table:
        proof = self.certificate
        claimed = " as claimed" if self.status == "optimal" and not proof.optimal else ""
        evidence = "residuals" if proof.kind == "residuals" else "gap"
        dropped = "; its start was dropped, and the engine began afresh"
        dropped *= self.trace.start == "dropped"
        low, high = self.b_interval
        b = np.array2string(self.b, 200, 6) if np.ndim(self.b) else f"{self.b:.10g}"
        summary = {
            "status": f"{self.status}{claimed}, {evidence} {self.shown_gap:.1e}",
            "solver": f"{self.solver}, on the {self.form}{dropped}",
            "objective": f"{self.objective:.10g}",
            "b": b + (f", or any in [{low:.6g}, {high:.6g}]" if np.any(low < high) else ""),
            "margin": f"{self.margin:.6g}",
        }
        if not isinstance(self.alpha, Absent):
            summary["support vectors"] = f"{len(self.support)} of {len(self.alpha)}"
        if self.answer.w is not None:
            summary["w"] = np.array2string(self.w, 200, 6, threshold=6, edgeitems=2)
        return Table(list(summary.items()), title=f"Solution of {self.svm!r}")
