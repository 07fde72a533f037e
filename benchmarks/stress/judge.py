"""Bounds on an optimum from an answer's own numbers, and a verdict on what svmqp claimed."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import svmqp
from benchmarks.stress.arithmetic import (
    Number,
    balls,
    dense,
    diagonal,
    extended,
    features,
    kernel_times,
)
from benchmarks.stress.statement import Budget, Extra, Statement, statement
from svmqp import losses
from svmqp.certificate import DEFAULT_TOL
from svmqp.engine import Clock, minimize

# The costs here are rounded to float64, so the bounds are good to this share of their terms.
STATEMENT_ROUNDING = 1e-15
# Against √n Σ α² k(x, x), the error in ‖w‖² from kernel values in long double.
KERNEL_ROUNDING = 4 * float(np.finfo(np.longdouble).eps)
# Against its terms, a sum this small is zero but for float64's rounding of its coefficients.
ZERO_SUM = 1e-12
# The same for a squared norm that svmqp can only have found from float64 kernel values.
ZERO_NORM = 1e-14


class Bounds(NamedTuple):
    primal: Any
    dual: Any
    #: The sum of the sizes of their terms, and what rounding in the kernel values could add.
    size: float
    noise: float
    #: The worst relative miss of a hard constraint, or of an equality in the dual.
    infeasibility: float

    @property
    def gap(self) -> float:
        size = max(abs(float(self.primal)), abs(float(self.dual)))
        return float(self.primal - self.dual) / (size or 1.0)


class Space:
    """A kernel's feature space, over the rows and then any further points."""

    def __init__(self, svm: Any, number: Number, *further: Any) -> None:
        self.kernel, self.number, self.points = svm.gram.kernel, number, svm.X
        if further := [dense(each) for each in further if each is not None]:
            self.points = np.vstack([dense(svm.X), *further])
        self.count = len(svm.weights) + sum(map(len, further))
        # A learned feature's last digits depend on the rows that it is worked out with.
        self.features, *others = (features(svm, each, number) for each in (svm.X, *further))
        if others and self.features is not None:
            self.features = np.vstack([dense(each) for each in (self.features, *others)])

    @cached_property
    def diagonal(self) -> Any:
        return diagonal(self.kernel, self.points, self.number)

    def columns(self, coefs: Any, outputs: int) -> Any:
        """A column for each output, with zeros at the points that these do not reach."""
        given = coefs.reshape(outputs, -1).T
        return np.vstack([given, self.number(np.zeros((self.count - len(given), outputs)))])

    def times(self, coefs: Any) -> Any:
        if self.features is None:
            return kernel_times(self.kernel, self.points, coefs, self.number)
        return self.features @ (self.features.T @ coefs)

    def vanishes(self, coefs: Any, on_w: Any = 0.0) -> bool:
        """Whether Σ coefs φ(x) + on_w is zero but for rounding."""
        coefs = self.columns(coefs, 1)
        if self.features is not None:
            total, terms = self.features.T @ coefs, abs(self.features).T @ abs(coefs)
            return bool(_floats(abs(total[:, 0] + on_w)).max() <= ZERO_SUM * _floats(terms).max())
        lengths = np.sqrt(_floats(self.diagonal))
        norm = float((coefs * self.times(coefs)).sum())
        return bool(norm <= ZERO_NORM * (np.abs(_floats(coefs[:, 0])) @ lengths) ** 2)


class Judge:
    def __init__(self, svm: Any, change: Any, solution: Any, number: Number) -> None:
        self.svm, self.change, self.answer, self.number = svm, change, solution.answer, number
        self.multipliers = solution.multipliers
        self.stated: Statement = statement(svm, self.answer, self.multipliers, number)
        if isinstance(change, Extra):
            self.stated = change.added_to(self.stated, self.multipliers["extra"], number)
        further = self.answer.further or (None, None)
        self.space = Space(svm, number, getattr(change, "points", None), further[0])
        self.outputs = svm.outputs or 1
        self.is_l1 = getattr(svm, "penalty", "l2") == "l1"
        self.is_logistic = getattr(svm, "loss", None) == losses.Logistic()
        self.mode = getattr(svm, "intercept_mode", "free")
        self.A, self.B = self._stacked("A"), self._stacked("B")
        self.W = None if self.stated.terms[-1].W is None else self._stacked("W")
        self.target, self.beta = self._joined("target"), self._joined("beta")
        self.prices = self.stated.prices + 0 * self.stated.mu
        # An end that is infinite is held as 0, beside a flag.
        self.no_floor, self.no_ceiling = (self._is_infinite(end) for end in ("lower", "upper"))
        self.lower, self.upper, self.ridge = map(self._joined, ("lower", "upper", "ridge"))

    def bounds(self) -> Bounds:
        """A violation is charged at its multiplier, which makes a bound of it to first order."""
        beta, upper, constant = self.beta, self.upper, 0.0
        if isinstance(self.change, Budget):
            price = self.number(np.ravel(self.multipliers["extra"]))[0]
            upper, constant = upper + self.change.rows * price, price * self.change.most
        beta = self._clipped(beta, upper)
        terms = abs(self.B).T @ abs(beta) + abs(self.prices)
        missed = abs(float(sum(abs(self._excess(beta))))) / (float(terms.sum()) or 1.0)
        trials = [beta, self._repaired(beta, upper)]
        if self.stated.rivals > 1 and self.space.features is not None and self.number is balls:
            trials.append(self._repaired(beta, upper, self._as_given(beta, upper)))
        g, w, norm, dual_norms = self._norms(trials)
        duals = [self._dual(*each) - constant for each in zip(trials, dual_norms, strict=True)]

        mu, values = self.stated.mu, self.A @ g + (0 if self.W is None else self.W @ w[:, 0])
        u = self.target - values - self.B @ mu
        is_hard = self.no_ceiling & (_floats(self.ridge) == 0)
        misses = np.maximum(u, 0) * is_hard
        sizes = _floats(abs(self.target) + abs(self.A) @ abs(g) + abs(self.B) @ abs(mu))
        broken = (_floats(misses) / (sizes + np.median(sizes) + 1e-300)).max()
        costs = [self._penalty(w, norm), self.prices @ mu, self._losses(u).sum(), misses @ beta]
        if isinstance(self.change, Budget):
            over = max(np.maximum(u, 0)[self.change.rows].sum() - self.change.most, 0)
            costs, broken = [*costs, price * over], float(over) / self.change.most
        size = float(sum(map(abs, costs)) + abs(beta) @ abs(self.target) + constant)
        figures = sum(costs), max(duals), size, self._noise(beta)
        return Bounds(*(self.stated.objective_scale * x for x in figures), max(broken, missed))

    def _noise(self, beta: Any) -> float:
        if self.number is not extended or self.space.features is not None:
            return 0.0
        coefs = self.space.columns(self.A.T @ beta, self.outputs)
        squares = self.space.diagonal @ (coefs * coefs).sum(axis=1)
        return KERNEL_ROUNDING * len(coefs) ** 0.5 * float(squares)

    def _norms(self, trials: list[Any]) -> tuple[Any, Any, Any, list[Any]]:
        """The model's g, w and ‖w‖²; and for each trial β, the norm of the w that it gives."""
        space, answer, k, scale = self.space, self.answer, self.outputs, self.stated.model_scale
        coefs = [space.columns(self.A.T @ beta, k) for beta in trials]
        reached = self.A.shape[1] // k
        if space.features is not None:
            w = self.number(answer.w).reshape(-1, k) * scale
            sums = [space.features.T @ each for each in coefs]
            if self.W is not None:
                sums = [
                    v + (self.W.T @ beta)[:, None] for v, beta in zip(sums, trials, strict=True)
                ]
            norms = [abs(v).max() if self.is_l1 else (v * v).sum() for v in sums]
            return (space.features @ w)[:reached].T.ravel(), w, (w * w).sum(), norms
        own = self.svm.coefficients(answer.alpha) if answer.expansion is None else answer.expansion
        model = space.columns(self.number(own).T.ravel(), k)
        if answer.further is not None:
            model[-len(answer.further[1]) :] = self.number(answer.further[1]).reshape(-1, k)
        every = np.hstack([model * scale, *coefs])
        products = space.times(every)
        norm, *norms = (every * products).sum(axis=0).reshape(-1, k).sum(axis=1)
        return products[:reached, :k].T.ravel(), None, norm, norms

    def _penalty(self, w: Any, norm: Any) -> Any:
        b = self.stated.mu * (self.mode == "penalized")
        if self.mode == "none" and _floats(self.stated.mu).any():
            return math.inf
        return abs(w).sum() + abs(b).sum() if self.is_l1 else (norm + b @ b) / 2

    def _losses(self, u: Any) -> Any:
        if self.is_logistic:
            return self.upper * (np.maximum(u, 0) + np.log1p(np.exp(-abs(u))))
        is_curved = _floats(self.ridge) > 0
        best = self._boxed(u / np.where(is_curved, self.ridge, 1), self.upper)
        slope = np.where(is_curved, best, np.where(u > 0, self.upper, self.lower))
        return (slope * (u - self.ridge * slope / 2)).reshape(-1, self.stated.rivals).max(axis=1)

    def _dual(self, beta: Any, norm: Any) -> Any:
        """What is left of an equality is priced at the answer's μ."""
        sums = (self.B.T @ beta) * (self.mode == "penalized")
        if self.is_l1:
            beta, penalty = beta / max(norm, abs(sums).max(), 1), 0
        else:
            penalty = (norm + sums @ sums) / 2
        value = beta @ (self.target - self.ridge * beta / 2) - self._excess(beta) @ self.stated.mu
        if self.is_logistic:
            for share in (beta / self.upper, (self.upper - beta) / self.upper):
                value -= self.upper @ (share * np.log(np.where(share > 0, share, share * 0 + 1)))
        return value - penalty

    def _excess(self, beta: Any) -> Any:
        return (self.B.T @ beta - self.prices) * (self.mode == "free")

    def _boxed(self, beta: Any, upper: Any) -> Any:
        beta = np.where(self.no_floor, beta, np.maximum(beta, self.lower))
        return np.where(self.no_ceiling, beta, np.minimum(beta, upper))

    def _clipped(self, beta: Any, upper: Any) -> Any:
        beta = self._boxed(beta, upper)
        if (rivals := self.stated.rivals) == 1:
            return beta
        totals = np.repeat(beta.reshape(-1, rivals).sum(axis=1), rivals)
        return beta * upper / np.maximum(totals, upper)

    def _as_given(self, beta: Any, upper: Any) -> tuple[Any, Any]:
        """Equalities that undo what clipping a row's sum did to w, and keep each full row full.

        One rounding of a large β, times a large feature, can be all of w.
        """
        rivals, X = self.stated.rivals, dense(self.space.features)
        to_w = np.hstack([part @ X for part in np.hsplit(dense(self.A), self.outputs)])
        is_full = _floats(beta.reshape(-1, rivals).sum(axis=1) / upper[::rivals]) > 1 - ZERO_SUM
        rows = self.number(np.repeat(np.eye(len(is_full)), rivals, axis=0)[:, is_full])
        return np.hstack([to_w, rows]), np.concatenate([self.beta @ to_w, beta @ rows])

    def _repaired(self, beta: Any, upper: Any, held: tuple[Any, Any] | None = None) -> Any:
        """β moved, where it has room, to meet its equalities; under L1, those that bind too."""
        columns, goals = ([part] for part in held or (self.B[:, :0], self.prices[:0]))
        if self.mode == "free":
            columns, goals = [*columns, self.B], [*goals, self.prices]
        if self.is_l1:
            sums = _floats(self.space.features.T @ (self.A.T @ beta))
            used, b = np.flatnonzero((self.answer.w != 0) | (np.abs(sums) > 1)), self.answer.b
            columns.append(self.A @ self.space.features[:, used])
            goals.append(np.sign(np.where(self.answer.w, self.answer.w, sums)[used]))
            if self.mode == "penalized" and b:
                columns, goals = [*columns, self.B], [*goals, [np.sign(b)]]
        above = np.where(self.no_floor, abs(beta), beta - self.lower)
        room = _floats(np.minimum(above, np.where(self.no_ceiling, abs(beta), upper - beta)))
        E, goal = np.hstack([dense(each) for each in columns]), np.concatenate(goals)
        if not len(goal) or not len(free := np.flatnonzero(room > 0)):
            return beta
        moves = _floats(E[free]).T * room[free]
        units = np.linalg.norm(moves, axis=1) + 1e-300
        inverse = room[free, None] * np.linalg.pinv(moves / units[:, None], 1e-13)
        for _ in range(3):
            beta = beta.copy()
            beta[free] -= inverse @ (_floats(E.T @ beta - goal) / units)
            beta = self._clipped(beta, upper)
        return beta

    @cached_property
    def _heights(self) -> list[int]:
        return [terms.A.shape[0] for terms in self.stated.terms]

    def _parts(self, field: str) -> list[Any]:
        pairs = zip(self.stated.terms, self._heights, strict=True)
        return [np.broadcast_to(getattr(terms, field), height) for terms, height in pairs]

    def _is_infinite(self, field: str) -> Any:
        return np.isinf(_floats(np.concatenate(self._parts(field))))

    def _joined(self, field: str) -> Any:
        return np.concatenate([self._long(each) for each in self._parts(field)])

    def _long(self, values: Any) -> Any:
        if values.dtype != np.float64:
            return values
        return self.number(np.where(np.isinf(values), 0, values) if values.ndim == 1 else values)

    def _stacked(self, field: str) -> Any:
        given = [getattr(terms, field) for terms in self.stated.terms]
        if field == "B":
            return np.vstack([self._long(dense(each)) for each in given])
        width = max(each.shape[1] for each in given if each is not None)
        blocks = [sparse.csr_array((0, 0) if each is None else each, copy=True) for each in given]
        for each, height in zip(blocks, self._heights, strict=True):
            each.resize(height, width)
        return self.number(sparse.vstack(blocks, format="csr"))


def verdict(svm: Any, change: Any, solution: Any, number: Number) -> tuple[str, float]:
    """ "optimal", "warned", "residuals" or the name of a fault; and the true gap."""
    claim = solution.certificate
    if not all(np.isfinite(each).all() for each in (solution.scores, solution.b, solution.alpha)):
        return "NaN", math.nan
    if claim.kind == "residuals":
        return "residuals", math.nan
    found = Judge(svm, change, solution, number).bounds()
    is_open = max(found.gap, found.infeasibility) > DEFAULT_TOL
    if is_open and claim.optimal and found.noise > DEFAULT_TOL * abs(float(found.primal)):
        found = Judge(svm, change, solution, balls).bounds()  # Long double cannot tell.
    slack = STATEMENT_ROUNDING * found.size + found.noise
    if found.infeasibility > DEFAULT_TOL:
        return "false optimal" if solution.status == "optimal" else "warned", math.inf
    slack += found.infeasibility * found.size
    if claim.dual > found.primal + slack or claim.primal < found.dual - slack:
        return "false bounds", found.gap
    if solution.status != "optimal":
        return "warned", found.gap
    is_zero = claim.gap == 0 and float(abs(found.primal - found.dual)) <= ZERO_SUM * found.size
    return "optimal" if is_zero or found.gap <= DEFAULT_TOL else "false optimal", found.gap


def refusal(svm: Any, change: Any, error: Exception, number: Number) -> str:
    """ "refused" if a witness holds, or else the name of a fault."""
    if isinstance(error, svmqp.NotSeparableError):
        coefs, space = number(error.witness * svm.signs), Space(svm, number)
        holds = (error.witness >= 0).all() and error.witness.any() and space.vanishes(coefs)
        holds &= svm.intercept_mode == "none" or abs(float(coefs.sum())) <= ZERO_SUM
    elif isinstance(error, svmqp.InfeasibleError) and isinstance(change, Extra):
        weights = error.witness["extra"]
        holds = (weights >= 0).all() and change.target * weights.sum() > 0
        coefs = number(change.G).T @ number(weights)
        holds &= Space(svm, number, change.points).vanishes(coefs)
        is_centred = abs(float(coefs.sum())) <= ZERO_SUM * weights.sum()
        holds &= is_centred or getattr(svm, "intercept_mode", "") == "none"
    elif isinstance(error, svmqp.InputError) and "w = 0" in str(error):
        holds = _is_blank(svm, number)
    else:
        return f"crash: {error!r}"[:120]
    return "refused" if holds else f"false {type(error).__name__}"


def _is_blank(svm: Any, number: Number) -> bool:
    """Whether a ν problem's f is 0 on every row. The engine finds the β that shows it."""
    beta, space = minimize(svm.qp, None, DEFAULT_TOL, Clock())[0].candidate.beta, Space(svm, number)
    signs = getattr(svm, "signs", np.ones(len(beta)))
    alpha, sides = beta * signs, np.unique(signs)
    shares = np.array([alpha[signs == side].sum() for side in sides]) / svm.weights.sum()
    if (alpha < 0).any() or (alpha > svm.weights * (1 + ZERO_SUM)).any():
        return False
    if not np.allclose(shares * len(sides), svm.nu, rtol=DEFAULT_TOL, atol=0):
        return False
    if space.vanishes(number(beta)):
        return True
    scores = _floats(space.times(number(beta)[:, None]))
    return len(sides) == 1 and bool(np.ptp(scores) <= DEFAULT_TOL * scores.max())


def _floats(values: Any) -> Any:
    return np.asarray(values).astype(float)
