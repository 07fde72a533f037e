"""A random noun, loss and variant, on points that are given."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import svmqp
from benchmarks.stress.arithmetic import dense
from benchmarks.stress.statement import Budget, Extra
from svmqp import kernels, losses

Random = np.random.Generator

MANY_CLASSES = ("many classes", "Ordinal", "CrammerSinger", "WestonWatkins")


class Case(NamedTuple):
    kind: str
    family: str
    svm: Any
    change: Extra | Budget | None = None

    @property
    def problem(self) -> Any:
        return self.svm if self.change is None else svmqp.Variant(self.svm, self.change)


class Sample(NamedTuple):
    points: Any
    kernel: kernels.Kernel
    #: From 0, with two or more for each kind in `MANY_CLASSES` and otherwise two.
    labels: Any
    amounts: Any
    weights: Any
    C: float


def pick(random: Random, shares: dict[str, float]) -> str:
    return str(random.choice(list(shares), p=list(shares.values())))


def chance(random: Random, share: float) -> bool:
    return bool(random.random() < share)


def posed(random: Random, kind: str, family: str, sample: Sample) -> Case:
    if kind != "variant":
        return Case(kind, family, _noun(random, kind, sample))
    base = pick(random, {"SoftMargin": 0.7, "Regression": 0.2, "Quantile": 0.1})
    svm = _noun(random, base, sample)
    return Case(kind, family, svm, _change(random, svm, sample.C))


def _noun(random: Random, kind: str, sample: Sample) -> Any:
    X, kernel, y, amounts, weights, C = sample
    shared: dict[str, Any] = {"kernel": kernel, "sample_weight": weights}
    mode = {"intercept_mode": pick(random, {"free": 0.7, "none": 0.1, "penalized": 0.2})}
    nu = random.uniform(0.03, 0.9)
    match kind:
        case "SoftMargin":
            return svmqp.SoftMargin(X, y, C, loss=_loss(random), **mode, **shared)
        case "logistic":
            return svmqp.SoftMargin(X, y, C, loss=losses.Logistic(), **mode, **shared)
        case "L1":
            loss = losses.Logistic() if chance(random, 0.35) else _loss(random)
            return svmqp.SoftMargin(X, y, C, loss=loss, penalty="l1", **mode, **shared)
        case "many classes":
            loss = losses.Logistic() if chance(random, 0.1) else _loss(random)
            scheme = pick(random, {"ovo": 0.7, "ovr": 0.3})
            return svmqp.describe(
                svmqp.SoftMargin, X, y, C=C, loss=loss, multi_class=scheme, **mode, **shared
            )
        case "HardMargin":
            return svmqp.HardMargin(X, y, **mode, **shared)
        case "NuMargin":
            limit = 2 * np.bincount(y, weights).min() / weights.sum()
            return svmqp.NuMargin(X, y, nu * limit, **shared)
        case "Regression":
            epsilon = amounts.std() * random.uniform(0, 0.3) * chance(random, 0.9)
            squared = chance(random, 0.2)
            return svmqp.Regression(X, amounts, C, epsilon, squared=squared, **mode, **shared)
        case "NuRegression" | "Quantile":
            return getattr(svmqp, kind)(X, amounts, C, nu, **shared)
        case "OneClass" | "SVDD":
            return getattr(svmqp, kind)(X, nu, **shared)
        case "Ranking":
            pairs = random.integers(len(y), size=(int(len(y) * random.uniform(1, 4)), 2))
            pairs = np.vstack([[[0, 1]], pairs[pairs[:, 0] != pairs[:, 1]]])
            is_reversed = amounts[pairs[:, :1]] < amounts[pairs[:, 1:]]
            return svmqp.Ranking(X, np.where(is_reversed, pairs[:, ::-1], pairs), C, kernel=kernel)
        case "Ordinal":
            return svmqp.Ordinal(X, np.sort(y)[np.argsort(np.argsort(amounts))], C, **shared)
    return getattr(svmqp, kind)(X, y, C, **mode, **shared)


def _loss(random: Random) -> losses.Loss:
    others = [losses.SquaredHinge()] * 2 + [losses.HuberHinge(10 ** random.uniform(-2, 1))]
    others += [losses.Pinball(random.uniform(0, 1)), losses.LeastSquares()]
    return losses.Hinge() if chance(random, 0.6) else others[random.integers(len(others))]


def _change(random: Random, svm: Any, C: float) -> Extra | Budget:
    n, kinds = svm.n_samples, ["fairness", "graph", "anchors"]
    kinds += ["signs", "elastic net"] * isinstance(svm.kernel, kernels.Linear)
    if not (svm.kernel.is_pairwise or isinstance(svm.kernel, kernels.Spectrum)):
        kinds += ["universum", "monotone"]
    if getattr(svm, "loss", None) == losses.Hinge() and svm.intercept_mode != "none":
        kinds += ["budget"]
    kind, cost = str(random.choice(kinds)), C * 10 ** random.uniform(-2, 1)
    unit = 1.0 if svm.task == "classification" else float(svm.y.std())
    rows, count = sparse.eye_array(n, format="csr"), int(random.integers(1, min(n, 60)))
    first, second = random.integers(n, size=(2, count))
    match kind:
        case "fairness":
            groups = random.random((random.integers(1, 4), n)) < 0.2 + 0.5 * (svm.y > svm.y.mean())
            contrasts = (groups - groups.mean(axis=1, keepdims=True)) / n
            return Extra(kind, _both_ways(contrasts), -0.01 * unit)
        case "graph":
            edges = rows - rows[random.permutation(n)]
            return Extra(kind, _both_ways(edges), 0.0, cost / 10, is_squared=True)
        case "anchors":
            return Extra(kind, rows[first[:5]], unit)
        case "signs":
            signs = sparse.diags_array(random.choice([-1.0, 1.0], svm.X.shape[1]), format="csr")
            return Extra(kind, signs, 0.0, is_on_w=True)
        case "elastic net":
            weights = _both_ways(sparse.eye_array(svm.X.shape[1]))
            return Extra(kind, weights, 0.0, 10 ** random.uniform(-2, 1), is_on_w=True)
        case "budget":
            return Budget(svm.signs > 0, random.uniform(0.02, 0.5) * (svm.signs > 0).sum())
    further = sparse.eye_array(count, n + count, k=n, format="csr")
    points = (dense(svm.X[first]) + dense(svm.X[second])) / 2
    if kind == "universum":
        return Extra(kind, _both_ways(further), -0.1 * unit, cost, points=points)
    steps = further - sparse.eye_array(n, n + count, format="csr")[first]
    return Extra(kind, steps, 0.05 * unit * chance(random, 0.4), points=points)


def _both_ways(G: Any) -> Any:
    return sparse.vstack([sparse.csr_array(G), sparse.csr_array(-G)], format="csr")
