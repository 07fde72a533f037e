"""The equalities Eᵀβ = s that pair steps cannot keep, held by an augmented Lagrangian.

That is the method of multipliers (Hestenes, 1969; Powell, 1969). The Hessian gains EρEᵀ, so a move
d changes the multipliers ν by −ρEᵀd; and a step of the multipliers is −ρ(Eᵀβ − s). The gradient is
always the true Lagrangian's at the present ν, so ρ can change at any time.
"""

from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, TINY, Indices, Vector
from svmqp.numerics.compiling import reordered
from svmqp.numerics.products import add_rows, precise_add_rows, times
from svmqp.numerics.rows import Rows, as_rows

# The penalty's curvature along one variable, as a share of that variable's own.
PENALTY = 1.0
# In the finish the penalty is at first this many times firmer, as pivoting does not mind.
FIRMNESS = 100.0


class Coupling:
    def __init__(self, E: Any, sums: Vector, stiffness: Vector) -> None:
        self.E, self.sums = sparse.csr_array(E, copy=True).sorted_indices(), sums
        self.E.resize(len(stiffness), len(sums))
        self.rows, self.sizes, self._every = as_rows(self.E), abs(self.E), np.arange(len(stiffness))
        # Each equality's ρ is set by its typical variable, weighted by their coefficients.
        self.penalties: Vector = PENALTY * self.sizes.sum(axis=0)
        self.penalties /= (1 / stiffness) @ self.sizes.power(3)
        #: For the finish: ρ's multiple, and how far ν moved in the last block if that fell short.
        self.firmness, self.last_reach = FIRMNESS, 0.0

    def excess(self, beta: Vector) -> Vector:
        """Eᵀβ − s, rounded once."""
        totals = np.zeros((3, len(self.sums)))
        totals[0] = -self.sums
        precise_add_rows(self.rows, self._every, beta, totals)
        return np.asarray(totals[0] + totals[1])

    def rounding(self, beta: Vector) -> Vector:
        """How far the rounding of β could move each equality."""
        sizes = np.abs(beta)
        return np.asarray(EPSILON * (sizes @ self.sizes + sizes.max()) + TINY)

    def holds(self, beta: Vector) -> bool:
        return bool((np.abs(self.excess(beta)) <= 8 * self.rounding(beta)).all())

    def image(self, variables: Indices, change: Vector) -> Vector:
        """Eᵀd, for a move of some variables."""
        out = np.zeros(len(self.sums))
        add_rows(self.rows, variables, change, out)
        return out

    def times(self, variables: Indices, multipliers: Vector) -> Vector:
        """Eν, at some variables."""
        out = np.empty(len(variables))
        times(self.rows, variables, multipliers, out)
        return out

    def add_penalty(self, H: Any, variables: Indices, penalties: Vector) -> None:
        """Add EρEᵀ to these variables' block."""
        columns = as_rows(self.E[variables].T.tocsr())
        _add_outer_products(H, columns, penalties, np.zeros(len(variables), H.dtype))


@reordered
def _add_outer_products(H: Any, columns: Rows, penalties: Vector, spread: Any) -> None:
    """A long column is spread out, so that it is added to whole rows at a time."""
    for j in range(len(penalties)):
        places = columns.columns[columns.starts[j] : columns.starts[j + 1]]
        values = columns.values[columns.starts[j] : columns.starts[j + 1]]
        is_long = 8 * len(places) > len(spread)
        if is_long:
            spread[:] = 0
            for k in range(len(places)):
                spread[places[k]] = values[k]
        for k in range(len(places)):
            line, factor = H[places[k]], H.dtype.type(penalties[j] * values[k])
            if is_long:
                for v in range(len(spread)):
                    line[v] += factor * spread[v]
            else:
                for other in range(len(places)):
                    line[places[other]] += factor * values[other]
