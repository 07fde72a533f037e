"""Every noun and variant, stated afresh as terms, with an answer's multiplier for each term.

The problem is min Ω(w) + cᵀμ + Σ loss(t − A g − W w − B μ). Here g is w·φ(x) at each point, one
output after another, and loss(u) = max{βu − ½ ridge β² : lower ≤ β ≤ upper}.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import svmqp
from benchmarks.stress.arithmetic import Number, diagonal
from svmqp import kernels, losses


class Terms(NamedTuple):
    A: Any
    B: Any
    target: Any
    beta: Any
    upper: Any
    lower: Any = 0.0
    ridge: Any = 0.0
    W: Any = None


@dataclass
class Statement:
    terms: list[Terms]
    mu: Any
    #: c
    prices: Any = 0.0
    #: How many consecutive terms share one slack.
    rivals: int = 1
    #: What multiplies the model as it is reported, and the objective as it is stated here.
    model_scale: float = 1.0
    objective_scale: float = 1.0


def statement(svm: Any, answer: Any, multipliers: Any, number: Number) -> Statement:
    """`multipliers` has those of the primal's constraints by name, where α does not give them."""
    n, alpha, b = svm.n_samples, answer.alpha, answer.b
    rows, ones = sparse.eye_array(n, format="csr"), np.ones((n, 1))
    costs = getattr(svm, "C", 1.0) * np.asarray(svm.weights)
    mass = number(costs).sum() * getattr(svm, "nu", 0.0)
    match svm:
        case svmqp.HardMargin() | svmqp.SoftMargin():
            y, (lower, upper, ridge) = svm.signs[:, None], _conjugate(svm)
            target = float(getattr(svm, "loss", None) != losses.Logistic())
            if multipliers:
                alpha = multipliers["margin"]
            if "beyond" in multipliers:
                alpha = alpha + lower * multipliers["beyond"]
            box = upper * costs, lower * costs, ridge / costs
            return Statement([Terms(rows * y, -y, target, alpha, *box)], number([b]))
        case svmqp.NuMargin():
            y, rho = svm.signs[:, None], answer.level
            terms = Terms(rows * y, np.hstack([-y, -ones]), 0.0, number(alpha) * rho, costs)
            return Statement([terms], number([b, 1]) * rho, [0, -mass], model_scale=rho)
        case svmqp.OneClass():
            return Statement([Terms(rows, -ones, 0.0, alpha, costs)], number([b]), -mass)
        case svmqp.SVDD():
            target = diagonal(svm.gram.kernel, svm.X, number) / 2
            terms = Terms(rows, -ones, target, alpha, number(costs) / mass)
            mu = number([b])
            if isinstance(svm.kernel, kernels.Linear):  # Far out, R² has digits that b lacks.
                mu = (number(answer.w) @ number(answer.w) - number([answer.level])) / 2
            return Statement([terms], mu, -1.0, objective_scale=2.0)
        case svmqp.Quantile():
            if multipliers:
                alpha = svm.tau * multipliers["above"] + (svm.tau - 1) * multipliers["below"]
            terms = Terms(rows, -ones, svm.y, alpha, svm.tau * costs, (svm.tau - 1) * costs)
            return Statement([terms], number([b]))
        case svmqp.Regression():
            box = (math.inf, 0.0, 0.5 / costs) if svm.squared else (costs,)
            sides = [
                Terms(s * rows, -s * ones, number(s * svm.y) - svm.epsilon, beta, *box)
                for s, name in ((1, "above"), (-1, "below"))
                for beta in [multipliers[name] if multipliers else np.maximum(s * alpha, 0)]
            ]
            return Statement(sides, number([b]))
        case svmqp.NuRegression():
            # Where Σ|α| falls short of Cνn, both of a row's multipliers make it up.
            room, missing = costs - np.abs(alpha), float(mass) - np.abs(alpha).sum()
            padding = number(room * (missing / 2 / room.sum() if missing > 1e-12 * mass else 0))
            sides = [
                Terms(
                    s * rows, ones * [-s, 1], s * svm.y, padding + np.maximum(s * alpha, 0), costs
                )
                for s in (1, -1)
            ]
            return Statement(sides, number([b, answer.level]), [0, mass])
        case svmqp.Ranking():
            A, upper = rows[svm.pairs[:, 0]] - rows[svm.pairs[:, 1]], svm.C * svm.sample_weight
            terms = Terms(A, np.zeros((len(upper), 1)), 1.0, multipliers["margin"], upper)
            return Statement([terms], number([0.0]))
        case svmqp.Ordinal():
            rank, cuts = np.unique(svm.y, return_inverse=True)[1], np.eye(len(answer.level))
            sides = [
                Terms(rows * s, -s * cut, 1.0, multipliers["margin"][:, k], costs)
                for k, cut in enumerate(cuts)
                for s in [np.where(rank > k, 1.0, -1.0)[:, None]]
            ]
            return Statement(sides, number(answer.level))
    own, count = np.unique(svm.y, return_inverse=True)[1], alpha.shape[1]
    row, rival = np.nonzero(own[:, None] != np.arange(count))
    entries, classes = sparse.eye_array(n * count, format="csr"), np.eye(count)
    A, B = (
        entries[own[row] * n + row] - entries[rival * n + row],
        classes[rival] - classes[own[row]],
    )
    rivals = count - 1 if isinstance(svm, svmqp.CrammerSinger) else 1
    return Statement([Terms(A, B, 1.0, -alpha[row, rival], costs[row])], number(b), rivals=rivals)


def _conjugate(svm: Any) -> tuple[float, float, float]:
    match getattr(svm, "loss", None):
        case losses.SquaredHinge():
            return 0.0, math.inf, 0.5
        case losses.LeastSquares():
            return -math.inf, math.inf, 0.5
        case losses.HuberHinge(delta):
            return 0.0, 1.0, delta
        case losses.Pinball(tau):
            return -tau, 1.0, 0.0
    return 0.0, math.inf if isinstance(svm, svmqp.HardMargin) else 1.0, 0.0


@dataclass(frozen=True)
class Extra:
    """A variant's terms: G x ≥ target, less a slack that has a cost, if that is finite.

    x is w; or else f at the rows, and then at any further points.
    """

    name: str
    G: Any
    target: float
    cost: float = math.inf
    is_squared: bool = False
    is_on_w: bool = False
    points: Any = None

    def __call__(self, p: Any) -> Any:
        import cvxpy as cp

        x = p.w if self.is_on_w else p.scores
        values = self.G @ (x if self.points is None else cp.hstack([x, p.f(self.points)]))
        if self.cost == math.inf:
            return p.extend({"extra": values >= self.target})
        slack = cp.Variable(self.G.shape[0], nonneg=not self.is_squared, name="shortfall")
        total = cp.sum_squares(slack) if self.is_squared else cp.sum(slack)
        return p.extend({"extra": values >= self.target - slack}, cost=self.cost * total)

    def added_to(self, stated: Statement, beta: Any, number: Number) -> Statement:
        box = (math.inf, 0.0, 0.5 / self.cost) if self.is_squared else (self.cost, 0.0, 0.0)
        if self.is_on_w:
            nothing = sparse.csr_array((len(beta), 1))
            terms = Terms(nothing, nothing, self.target, beta, *box, self.G)
        else:
            B = -(number(self.G) @ number(np.ones((self.G.shape[1], 1))))
            terms = Terms(self.G, B, self.target, beta, *box)
        return replace(stated, terms=[*stated.terms, terms])


@dataclass(frozen=True)
class Budget:
    """A variant's limit on the sum of some rows' hinge losses."""

    rows: Any
    most: float
    name: str = "budget"
    points: Any = None

    def __call__(self, p: Any) -> Any:
        return p.extend({"extra": self.rows.astype(float) @ p.zeta <= self.most})
