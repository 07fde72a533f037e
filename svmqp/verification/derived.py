"""The optimum of a problem whose dual is derived, which judges by the user's own expressions."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.builders.derivations import derive
from svmqp.certificate import Scores, relative_gap
from svmqp.certificate.scores import score_rows
from svmqp.engine import Clock
from svmqp.errors import NoDualError
from svmqp.recovery.completion import Completion
from svmqp.recovery.derived import derived_solution
from svmqp.recovery.functions import Output, gives, solution_of
from svmqp.svms import Noun
from svmqp.verification.claim import Claim, as_shaped
from svmqp.verification.primal import SOLVER, Measured, PrimalOptimum, needs_w, no_such_variable

# A slope of this share of the largest multiplier moves b only where the objective is flat.
FLAT = 1e-6


class DerivedOptimum(PrimalOptimum):
    def __init__(self, noun: Noun, tol: float, clock: Clock) -> None:
        try:
            self._derivation = derivation = derive(noun)
        except NoDualError as error:
            raise NoDualError(
                f"There is no certified optimum to verify against. {error.cause}",
                "Compare the answer's objective with that of svmqp.solve.",
            ) from None
        reference = derived_solution(noun, derivation, None, tol, clock)
        squares = [derivation.program.squares[each.weights] for each in derivation.outputs]
        self._multipliers, self._clock = np.asarray(reference.answer.multipliers), clock
        self._completion = Completion(derivation, self._multipliers)
        super().__init__(reference, bool(np.all(squares)), len(self._completion.intercepts) > 0)
        #: The program's w and b over the user's.
        self._scale = noun.unit(reference.level)

    def unchecked(self, claim: Claim) -> list[str]:
        lines = super().unchecked(claim)
        if claim.w is None and self._derivation.outputs[0].gram.size > self.svm.n_samples:
            lines.append("The points beyond the rows: their coefficients in w are the optimum's.")
        return lines

    def measured(self, claim: Claim) -> Measured:
        derivation, reference, model = self._derivation, self.reference, self._model(claim)
        b = None if claim.b is None else claim.b * self._scale
        x, _, is_best = self._completion.of(model, b, self._variables(claim), self._clock)
        stated, bounds = derivation.evaluation(x, self._multipliers), reference.certificate
        upper = stated.objective if stated.violation <= bounds.tol else math.inf
        gap = relative_gap(upper, bounds.dual)
        alpha = np.full(reference.alpha.shape, np.nan) if claim.alpha is None else claim.alpha
        answer = solution_of(
            reference.svm,
            derivation.outputs[0].gram.X,
            [Output(*each) for each in zip(model, self._coefs(alpha), strict=True)],
            derivation.part("b", x),
            derivation.part(derivation.primal.level, x) if self._scale == 1 else reference.level,
            replace(bounds, primal=upper, gap=gap, primal_violation=stated.violation),
            objective=stated.objective,
            solver=SOLVER,
            form="primal",
            variables=derivation.variables(x),
        )
        return Measured(answer, stated.violations, is_best)

    def nearest_b(self, b: Vector) -> Vector:
        reference, scale = self.reference, self._scale
        model = self._model(Claim(reference.alpha, reference.answer.w, None))
        reach = scale * max(float(np.abs(b - reference.b).max()), self.unit)
        found = self._completion.of(model, b * scale, {}, self._clock, FLAT, reach)
        if not found.is_best:
            return super().nearest_b(b)
        return np.ravel(self._derivation.part("b", found.x)) / scale

    def _model(self, claim: Claim) -> list[Scores]:
        grams = [function.gram for function in self._derivation.outputs]
        if claim.w is not None:
            columns = (claim.w * self._scale).reshape(len(claim.w), -1).T
            return [score_rows(*each, None) for each in zip(grams, columns, strict=True)]
        own, w = self._coefs(self.reference.alpha), self.reference.answer.w
        is_sum = w is None or all(map(gives, grams, own, np.atleast_2d(self._scale * w.T)))
        if not (is_sum and self.has_unique_w):
            raise needs_w()
        coefs = self._coefs(claim.alpha)
        return [score_rows(gram, None, own) for gram, own in zip(grams, coefs, strict=True)]

    def _coefs(self, alpha: Any) -> list[Vector]:
        """Each output's coefficient for each point. Those beyond the rows are the optimum's."""
        program, count = self._derivation.program, self.svm.n_samples
        at_rows = (self.svm.coefficients(alpha) * self._scale).reshape(count, -1).T
        slopes = self._multipliers @ program.M - program.costs
        return [
            np.append(own, slopes[each.values[count:]] / (program.squares[each.weights[0]] or 1.0))
            for each, own in zip(self._derivation.outputs, at_rows, strict=True)
        ]

    def _variables(self, claim: Claim) -> dict[str, Any]:
        """`Solution.variables` has w and b too. The model's own take their place."""
        columns = self._completion.columns
        for name in claim.variables.keys() - columns.keys():
            raise no_such_variable(name, [each for each in columns if each not in ("w", "b")])
        return {
            name: as_shaped(value, f"variables[{name!r}]", columns[name].shape)
            for name, value in claim.variables.items()
        }
