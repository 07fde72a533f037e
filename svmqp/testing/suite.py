"""The suite: one small problem for each way in which solvers are known to go wrong."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator

from svmqp.arrays import Vector
from svmqp.display import Printed
from svmqp.errors import InputError
from svmqp.inputs import check_choice, freeze
from svmqp.kernels import RBF, Kernel, Linear, Polynomial
from svmqp.phrases import Phrase
from svmqp.svms import SVM, ManyClasses, NuMargin, NuRegression, OneClass, Regression, SoftMargin
from svmqp.testing.planting import (
    GRID,
    Plant,
    around_plane,
    around_tube,
    on_grid,
    one_class,
    split,
    through_origin,
    with_kernel,
)
from svmqp.verification.claim import Claim, qp_of, starting_point

KERNELS = ("linear", "polynomial", "rbf")
PROBLEMS = (
    "two_classes",
    "regression",
    "nu",
    "one_class",
    "weights",
    "many_classes",
    "no_intercept",
)
#: A problem, with an optimal α and b; for many classes, a list of each.
Planted = tuple[Any, Any, Any]


@dataclass(frozen=True, eq=False)
class Instance(Printed):
    """A problem, and the optimum that it was built from.

    `alpha` and `b` are one optimal pair; there may be others. `w` is None unless the kernel is
    linear, and then all four are exact; otherwise they are right to float64's rounding. For many
    classes each is a list with an entry for each machine, but `objective` is the machines' sum.
    """

    name: str
    description: str
    svm: Any
    alpha: Any = field(repr=False)
    w: Any = field(repr=False)
    b: Any = field(repr=False)
    objective: float

    @property
    def answer(self) -> dict[str, Any]:
        """The optimum, as an answer file holds it."""
        if not isinstance(self.svm, ManyClasses):
            w = {} if self.w is None else {"w": self.w.tolist()}
            return {"alpha": self.alpha.tolist(), "b": self.b} | w
        pairs = combinations(self.svm.classes.tolist(), 2)
        return {
            "machines": [
                {"classes": list(pair), "alpha": alpha.tolist(), "b": b, "w": w.tolist()}
                for pair, alpha, b, w in zip(pairs, self.alpha, self.b, self.w, strict=True)
            ]
        }


def instances(
    seed: int = 0,
    *,
    kernels: str | Iterable[str] = KERNELS,
    problems: str | Iterable[str] = "two_classes",
) -> list[Instance]:
    """Problems with planted optima, whose inputs float32 holds exactly.

    `kernels` keeps those of the named kernels, as in `kernels="linear"`. `problems` names some of
    `PROBLEMS`, or is "all"; by default each is a `SoftMargin` with no weights and a free intercept.
    """
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(
            Phrase("{seed} must be a whole number of 0 or more, not {value!r}.", value=seed)
        )
    kernels = _chosen(kernels, "kernels", KERNELS)
    problems = _chosen(problems, "problems", (*PROBLEMS, "all"))
    suite = [
        _instance(name, description, *recipe(np.random.default_rng([seed, *name.encode()])))
        for problem, name, kernel, recipe, description in _RECIPES
        if kernel in kernels and (problem in problems or "all" in problems)
    ]
    if not suite:
        raise InputError(
            "None of those problems has such a kernel.", Phrase('Add {kernels="linear"}.')
        )
    return suite


def _chosen(given: Any, name: str, known: tuple[str, ...]) -> list[str]:
    chosen = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for each in chosen or [None]:
        check_choice(each, name, known)
    return chosen


def _instance(name: str, description: str, svm: Any, alpha: Any, b: Any) -> Instance:
    if isinstance(svm, ManyClasses):
        parts = [
            _instance(name, description, machine.svm, *each)
            for machine, *each in zip(svm.machines(), alpha, b, strict=True)
        ]
        objective = sum(part.objective for part in parts)
        return Instance(name, description, svm, alpha, [part.w for part in parts], b, objective)
    qp, point = qp_of(svm), starting_point(svm, Claim(alpha, None, None))
    assert point is not None
    beta = qp.per_row(point.beta)
    if svm.gram.features is None:
        w, norm = None, beta @ svm.kernel(svm.X) @ beta
    else:
        w, norm = freeze(svm.coefficients(alpha) @ svm.X + 0.0), np.square(beta @ svm.X).sum()
    return Instance(
        name, description, svm, freeze(alpha), w, b, float(qp.target @ point.beta - norm / 2)
    )


def _stated(rng: Generator, plant: Plant, kind: type[SVM] = SoftMargin, **settings: Any) -> Planted:
    """The plant as a noun, with its rows in a random order."""
    order = rng.permutation(len(plant.y))
    plant = plant.rows(order)
    settings |= {"C": plant.C, "y": plant.y.astype(int if kind.task == "classification" else float)}
    if "sample_weight" in settings:
        settings["sample_weight"] = settings["sample_weight"][order]
    own = {name: value for name, value in settings.items() if name in kind.parameters()}
    return kind(plant.X + 0.0, kernel=plant.kernel, **own), plant.alpha, plant.b


def _two_classes(recipe: Callable[[Generator], Plant], rng: Generator) -> Planted:
    return _stated(rng, recipe(rng))


def _random_w(rng: Generator, count: int = 4) -> Vector:
    weights: Vector = rng.choice([-1.0, -0.5, 0.5, 1.0], count)
    return weights


def _overlapping(rng: Generator, C: float = 2.0, beyond: tuple[int, int] = (15, 15)) -> Plant:
    free = C * on_grid(rng, 0.25, 0.75, 2)
    return around_plane(rng, _random_w(rng), C, free=free, bounded=8, beyond=beyond)


def _separable(rng: Generator) -> Plant:
    return around_plane(rng, np.sign(_random_w(rng)), 8.0, free=[1.0, 1.0])


def _no_free_vector(rng: Generator) -> Plant:
    return around_plane(rng, _random_w(rng), 1.0, bounded=10)


def _duplicates(rng: Generator) -> Plant:
    plant = _overlapping(rng)
    # Inside the margin, a point's two labels both have α = C and cancel.
    inside = np.flatnonzero((plant.alpha == plant.C) & (np.abs(plant.scores(plant.X)) < 1))[:4]
    both = np.tile([-1.0, 1.0], len(inside))
    plant = plant.with_rows(plant.X[np.repeat(inside, 2)], both, np.full(len(both), plant.C))
    # Copies of a free row share its α.
    is_free = (plant.alpha > 0) & (plant.alpha < plant.C)
    plant = plant._replace(alpha=np.where(is_free, plant.alpha / 2, plant.alpha))
    return plant.with_rows(plant.X[is_free], plant.y[is_free], plant.alpha[is_free])


def _rank_deficient(rng: Generator) -> Plant:
    plant = around_plane(rng, _random_w(rng, 2), 1.0, free=on_grid(rng, 0.25, 0.75, 6), bounded=8)
    # Four half-sized copies of the features keep every inner product, and a constant moves none.
    return plant._replace(X=np.column_stack([np.tile(plant.X / 2, 4), np.ones(len(plant.y))]))


def _zero_weights(rng: Generator) -> Plant:
    X = np.repeat(on_grid(rng, -2, 2, 10, 3), 2, axis=0)
    plant = Plant(X, np.tile([-1.0, 1.0], 10), 1.0, np.ones(20), -1.0)
    return plant.with_rows(on_grid(rng, -2, 2, 12, 3), np.ones(12), np.zeros(12))


def _tiny_C(rng: Generator) -> Plant:
    y, C = np.tile([-1.0, 1.0], 20), 2.0**-20
    return Plant(on_grid(rng, -2, 2, 40, 4) + y[:, None], y, C, np.full(40, C), 0.0)


def _unscaled(rng: Generator) -> Plant:
    w, free = np.sign(_random_w(rng)) * [1, 2**-8, 2**-4, 2**-4], on_grid(rng, 0.25, 0.75, 2)
    return around_plane(rng, w, 1.0, free=free, bounded=8, spreads=[2**8, 2**4, 2**-6])


def _large_features(rng: Generator) -> Plant:
    plant = _separable(rng)
    return plant._replace(X=plant.X * 2**11, alpha=plant.alpha / 2**22)


def _far_from_origin(rng: Generator) -> Plant:
    plant, shift = _overlapping(rng), 4096.0 + rng.integers(0, 4096, 4)
    return plant._replace(X=plant.X + shift, b=plant.b + float(plant.w @ shift))


def _wide(rng: Generator) -> Plant:
    w = np.append(2.0, _random_w(rng, 39) * 2 * GRID)
    return around_plane(rng, w, 2.0, free=on_grid(rng, 0.5, 1.5, 4), bounded=4, beyond=(5, 5))


def _rbf(rng: Generator) -> Plant:
    return with_kernel(rng, RBF(gamma=0.5), 4.0)


def _distant_rbf(rng: Generator) -> Plant:
    plant = _rbf(rng)
    return plant._replace(X=plant.X + 2**16)


def _regression(kernel: Kernel, epsilon: float, rng: Generator) -> Planted:
    return _stated(rng, around_tube(rng, kernel, 0.5, epsilon), Regression, epsilon=epsilon)


def _nu_regression(rng: Generator) -> Planted:
    plant = around_tube(rng, Linear(), 0.5, 0.5)
    return _stated(rng, plant, NuRegression, nu=np.abs(plant.alpha).mean() / plant.C)


def _nu_margin(rng: Generator) -> Planted:
    plant = _overlapping(rng, beyond=(20, 24))
    return _stated(rng, plant, NuMargin, nu=plant.alpha.mean() / plant.C)


def _one_class_linear(rng: Generator) -> Planted:
    # y f(x) ≥ 1 with b = 0 says that the points yx lie beyond a plane.
    plant = through_origin(_overlapping(rng, C=1.0, beyond=(20, 24)))
    plant = plant._replace(X=plant.X * plant.y[:, None], b=1.0)
    return _stated(rng, plant, OneClass, nu=plant.alpha.mean())


def _one_class_rbf(rng: Generator) -> Planted:
    plant = one_class(rng, RBF(gamma=0.25))
    return _stated(rng, plant, OneClass, nu=np.round(2 * plant.alpha.sum()) / 2 / len(plant.y))


def _sample_weights(rng: Generator) -> Planted:
    plant = _overlapping(rng)
    plant, weights = split(rng, plant, rng.random(len(plant.y)) < 0.5, 0.25)
    # Rows of no weight may be as wrong as they like.
    far = np.flatnonzero(plant.alpha == 0)[:4]
    plant = plant.with_rows(plant.X[far], -plant.y[far], np.zeros(4))
    return _stated(
        rng, plant._replace(C=plant.C / 2), sample_weight=np.append(2 * weights, np.zeros(4))
    )


def _class_weights(rng: Generator) -> Planted:
    plant = _overlapping(rng)
    plant = split(rng, plant, plant.y < 0, 0.5)[0]
    return _stated(rng, plant._replace(C=plant.C / 2), class_weight={-1: 1.0, 1: 2.0})


def _no_intercept(rng: Generator) -> Planted:
    plant = through_origin(_overlapping(rng))
    # Turning three bounded rows of one class round leaves Σαy far from 0.
    signs = np.ones(len(plant.y))
    signs[np.flatnonzero((plant.alpha == plant.C) & (plant.y < 0))[:3]] = -1
    return _stated(
        rng, plant._replace(X=plant.X * signs[:, None], y=plant.y * signs), intercept_mode="none"
    )


def _many_classes(rng: Generator) -> Planted:
    """Each class has one support vector, at a corner of a square. Along the sides its α is C."""
    C, labels, centre = 0.375, np.array([2, 3, 5, 7]), on_grid(rng, -2, 2, 3)
    corners = rng.permutation(np.array([[1.0, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]]))
    order = rng.permutation(40)
    classes, is_corner = order % 4, order < 4
    away = corners[classes] * on_grid(rng, 1, 3, 40, 3) + on_grid(rng, -2, 2, 40, 1) * [0, 0, 1]
    X = centre + corners[classes] + away * ~is_corner[:, None]
    alphas, offsets = [], []
    for pair in combinations(range(4), 2):
        across = corners[pair[1]] - corners[pair[0]]
        size = min(C, 2 / (across @ across))
        alphas.append(size * is_corner[np.isin(classes, pair)])
        offsets.append(float(size * across @ centre))
    return ManyClasses(SoftMargin, X, labels[classes], {"C": C}), alphas, offsets


_TWO_CLASSES: list[tuple[str, str, Callable[[Generator], Plant], str]] = [
    ("overlapping", "linear", _overlapping, "Free, bounded and zero α together."),
    ("separable", "linear", _separable, "No α reaches C."),
    ("no_free_vector", "linear", _no_free_vector, "Every α is 0 or C, so b is an interval."),
    ("duplicates", "linear", _duplicates, "Repeated rows, some with both labels."),
    ("rank_deficient", "linear", _rank_deficient, "Repeated columns; more free rows than rank."),
    ("zero_weights", "linear", _zero_weights, "The optimum is w = 0."),
    ("huge_C", "linear", lambda rng: _overlapping(rng, 2.0**14), "C = 16384 on mixed classes."),
    ("tiny_C", "linear", _tiny_C, "C is about 1e-6, and every α equals it."),
    ("unscaled", "linear", _unscaled, "Features whose scales differ 16384-fold."),
    ("large_features", "linear", _large_features, "Values in the thousands, so α is 2e-7."),
    ("far_from_origin", "linear", _far_from_origin, "Unit spread, thousands from the origin."),
    ("imbalanced", "linear", lambda rng: _overlapping(rng, beyond=(240, 0)), "25 rows to 1."),
    ("wide", "linear", _wide, "More features than rows."),
    (
        "polynomial",
        "polynomial",
        lambda rng: with_kernel(rng, Polynomial(3, gamma=0.25, coef0=1), 2.0),
        "A cubic kernel.",
    ),
    ("rbf", "rbf", _rbf, "An RBF kernel."),
    ("rbf_far_from_origin", "rbf", _distant_rbf, "Distances that ‖x‖² + ‖z‖² − 2x·z loses."),
]
_RECIPES: list[tuple[str, str, str, Callable[[Generator], Planted], str]] = [
    *(
        ("two_classes", name, kernel, partial(_two_classes, recipe), description)
        for name, kernel, recipe, description in _TWO_CLASSES
    ),
    ("regression", "regression", "linear", partial(_regression, Linear(), 0.5), "A tube."),
    ("regression", "no_tube", "linear", partial(_regression, Linear(), 0.0), "ε = 0."),
    ("regression", "regression_rbf", "rbf", partial(_regression, RBF(0.5), 0.25), "An RBF tube."),
    ("nu", "nu_margin", "linear", _nu_margin, "ν-classification, divided by ρ."),
    ("nu", "nu_regression", "linear", _nu_regression, "ν-regression, which finds its own ε."),
    ("one_class", "one_class", "linear", _one_class_linear, "One class, beyond a plane."),
    ("one_class", "one_class_rbf", "rbf", _one_class_rbf, "One class, with an RBF kernel."),
    ("weights", "sample_weights", "linear", _sample_weights, "Row weights, of which some are 0."),
    ("weights", "class_weights", "linear", _class_weights, "One class counts double."),
    ("many_classes", "many_classes", "linear", _many_classes, "Four classes, pair by pair."),
    ("no_intercept", "no_intercept", "linear", _no_intercept, "b = 0, and Σαy is not."),
]
