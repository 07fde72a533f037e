"""A model, completed to a point of its derived program: the best slacks, thresholds and so on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Vector
from svmqp.builders.derivations import Derivation
from svmqp.certificate import DEFAULT_TOL, Scores
from svmqp.derivation import DerivedDual, Program
from svmqp.engine import Clock, minimize

# A violation that is charged more than its multiplier is not chosen where it can be avoided: the
# exact penalty (Han and Mangasarian, 1979). The charge is this many times the largest in sight.
PENALTY = 1e3
# A noun's own constraints define its slacks, so they are this much dearer than the added ones.
OWN_PENALTY = 16.0


class Completed(NamedTuple):
    x: Vector
    #: For each of the program's functions, its w or its expansion, and its values.
    scores: list[Scores]
    #: Whether the engine certified that no other completion is better.
    is_best: bool


class Completion:
    """`multipliers` are about the optimum's, and only set the scale of the penalty."""

    def __init__(
        self, derivation: Derivation, multipliers: Vector, tol: float = DEFAULT_TOL
    ) -> None:
        self.derivation, self.tol, program = derivation, tol, derivation.program
        further = (
            own for own in program.functions if not any(own is f for f in derivation.outputs)
        )
        self.functions = [*derivation.outputs, *further]
        # Reading a vector of positions by name shows where each name is.
        columns, rows = (np.arange(len(each), dtype=float) for each in (program.costs, program.h))
        self.columns = _places(derivation.variables(columns))
        self._b = np.ravel(derivation.part("b", columns + 1)).astype(np.intp) - 1
        self._largest = float(np.abs(np.append(multipliers, program.costs)).max()) or 1.0
        self._penalties, primal = np.zeros(len(program.h)), derivation.primal
        for name, own in _places(derivation.named(rows, with_bounds=True)).items():
            is_own = name in primal.written and primal.constraints.get(name) is primal.written[name]
            self._penalties[own] = PENALTY * self._largest * (OWN_PENALTY if is_own else 1.0)

    @property
    def intercepts(self) -> Indices:
        """b's places in x; none if the model has no intercept."""
        return np.asarray(self._b[self._b >= 0])

    def of(
        self,
        model: Sequence[Scores],
        b: Any,
        variables: Mapping[str, Any],
        clock: Clock,
        b_force: float = math.inf,
        b_reach: float = 1.0,
    ) -> Completed:
        """Hold the model's outputs, the given variables and b unless it is None. A constraint that
        cannot then be met is missed by as little as can be. `model` may go on to hold more of
        `functions`.

        With a finite `b_force`, b is not held but drawn to the given one by a square, whose slope
        at the distance `b_reach` is that share of the largest multiplier.
        """
        program = self.derivation.program
        x, own = np.full(program.size, np.nan), {}
        for name, value in variables.items():
            x[self.columns[name]] = value
        for function, scores in zip(self.functions, model, strict=False):
            x[function.values], own[id(function)] = scores.high + scores.low, scores
            length = math.sqrt(max(scores.squared_norm, 0.0)) * np.eye(1, len(function.weights))[0]
            x[function.weights] = length if function.gram.features is None else scores.w
        if b is not None and b_force == math.inf:
            x[self.intercepts] = np.ravel(b)[self._b >= 0]
        elif b is not None:
            squares, costs = program.squares.copy(), program.costs.copy()
            squares[self.intercepts] += (square := b_force * self._largest / b_reach)
            costs[self.intercepts] -= square * np.ravel(b)[self._b >= 0]
            program = replace(program, squares=squares, costs=costs)

        dual = DerivedDual(rest := _remainder(program, x, self._penalties))
        result, _ = minimize(dual.qp, None, self.tol, clock)
        point = dual.point(result)
        own |= {id(each): found for each, found in zip(rest.functions, point.scores, strict=True)}
        return Completed(
            np.where(np.isnan(x), point.x[: program.size], x),
            [own[id(function)] for function in program.functions],
            result.certificate.optimal,
        )


def _places(named: Mapping[str, Any]) -> dict[str, Indices]:
    return {name: np.abs(np.asarray(at)).astype(np.intp) for name, at in named.items()}


def _remainder(program: Program, x: Vector, penalties: Vector) -> Program:
    """The program in the unknowns where x is NaN, and a slack for each row that has a penalty."""
    is_open, held = np.isnan(x), np.nan_to_num(x)
    M = sparse.csr_array(program.M @ sparse.diags_array(1.0 * is_open))
    M.eliminate_zeros()
    rows = np.flatnonzero(np.diff(M.indptr))
    is_equality, penalties = program.is_equality[rows], penalties[rows]
    sides = np.flatnonzero(penalties), np.flatnonzero(penalties * is_equality)
    identity = sparse.eye_array(len(rows), format="csc")
    slacks = sparse.hstack([identity[:, sides[0]], -identity[:, sides[1]]])
    none = np.zeros(slacks.shape[1])
    return Program(
        squares=np.append(program.squares * is_open, none),
        costs=np.append(program.costs * is_open, penalties[np.concatenate(sides)]),
        constant=program.value(held),
        M=sparse.block_array(
            [[M[rows], slacks], [None, sparse.eye_array(len(none))]], format="csr"
        ),
        h=np.append((program.M @ held + program.h)[rows], none),
        is_equality=np.append(is_equality, none > 0),
        functions=tuple(each for each in program.functions if is_open[each.values].all()),
        is_intercept=np.append(program.is_intercept, none > 0),
        lift=np.append(program.lift, none),
    )
