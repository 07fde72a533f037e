"""A many-class problem, and the two-class problems that it is made of."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, Self

import numpy as np

from svmqp.arrays import Indices, Labels, Points, Vector
from svmqp.errors import InputError, NotSeparableError, SvmqpError, TooLargeError
from svmqp.inputs import as_labels, as_weights, check_choice, freeze
from svmqp.kernels.base import Kernel, check_kernel
from svmqp.kernels.gram import Gram
from svmqp.kernels.standard import Linear
from svmqp.svms import SVM, Classifier, Noun, NuMargin, Variant, plain
from svmqp.svms.labels import class_weighted, classes_of

SCHEMES = ("ovo", "ovr")
# One-vs-one on 1,000 classes is just under this. More is nearly always a numeric y, by mistake.
MOST_MACHINES = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class ManyClasses:
    """A two-class noun, `kind`, with its other `settings`, applied to any number of classes.

    "ovo" has a machine for each pair of classes i < j, on their rows, with j positive. "ovr" has
    one for each class against the rest, on every row. Class weights, and whatever a kernel learns
    from the data, are resolved once on all the rows. A class with no weight is as if absent.
    """

    kind: type[Classifier]
    X: Points
    y: Any
    settings: Mapping[str, Any] = field(default_factory=dict)
    multi_class: Literal["ovo", "ovr"] = "ovo"
    kernel: Kernel = field(default=Linear())
    sample_weight: Any = None
    class_weight: Any = None
    #: Whether class weights apply to "the rest" in one-vs-rest. In LIBLINEAR they do not.
    weigh_rest: bool = True
    #: With `change`, each machine is a `Variant`, and `row_data` is sliced with its rows.
    change: Callable[..., Any] | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    row_data: Mapping[str, Any] = field(default_factory=dict)
    #: X's column names, as for a noun.
    columns: tuple[str, ...] | None = None

    task = "classification"

    def __post_init__(self) -> None:
        if not (isinstance(self.kind, type) and issubclass(self.kind, Classifier)):
            raise InputError(
                f"kind must be HardMargin, SoftMargin or NuMargin itself, not {self.kind!r}."
            )
        check_choice(self.multi_class, "multi_class", SCHEMES)
        check_kernel(self.kernel)
        vars(self).update(columns=self.kernel.column_names(self.X, self.columns))
        vars(self).update(X=self.kernel.points(self.X), settings=dict(self.settings))
        vars(self).update(
            y=as_labels(self.y, self.n_samples),
            sample_weight=as_weights(self.sample_weight, self.n_samples),
            row_data={key: freeze(np.array(value)) for key, value in self.row_data.items()},
        )
        self._check()

    def __repr__(self) -> str:
        settings = {**self.settings, "kernel": self.kernel, **self.params}
        listed = ", ".join(f"{key}={value!r}" for key, value in settings.items())
        return (
            f"ManyClasses({self.kind.__name__}, {self.n_samples} rows, {len(self.classes)} "
            f"classes, {self.multi_class}, {listed})"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in dataclasses.fields(self)}

    @property
    def n_samples(self) -> int:
        return int(self.X.shape[0])

    @cached_property
    def weights(self) -> Vector:
        """Each row's sample weight times its class's weight."""
        return class_weighted(self.y, self.sample_weight, self.class_weight)

    @cached_property
    def classes(self) -> Labels:
        return classes_of(self.y, self.weights)

    @cached_property
    def gram(self) -> Gram:
        """The kernel, fitted to all the rows."""
        return Gram(self.kernel, self.X, np.flatnonzero(self.weights))

    @cached_property
    def machines(self) -> list[tuple[int, ...]]:
        """For each machine, the positions in `classes` of its pair, or of its one class."""
        return list(combinations(range(len(self.classes)), 2 if self.multi_class == "ovo" else 1))

    def rows(self, machine: int) -> Indices:
        """The rows of X that a machine is trained on, in order."""
        if self.multi_class == "ovr":
            return np.arange(self.n_samples)
        first, second = self.machines[machine]
        return np.sort(np.concatenate([self._members[first], self._members[second]]), kind="stable")

    def signs(self, machine: int) -> Vector:
        """The labels of `rows(machine)` as ±1."""
        positive = self.classes[self.machines[machine][-1]]
        return np.where(self.y[self.rows(machine)] == positive, 1.0, -1.0)

    def subproblem(self, machine: int) -> Noun:
        """A machine's own noun, on `rows(machine)`. Under "ovr" its labels are False and True."""
        rows = self.rows(machine)
        try:
            svm = self._pair(machine, rows) if self.multi_class == "ovo" else self._rest(machine)
        except InputError as error:
            # Of the settings, only ν can suit one machine and not another.
            raise (self.blamed(machine, error) if self.kind is NuMargin else error) from None
        if self.change is None:
            return svm
        row_data = {key: array[rows] for key, array in self.row_data.items()}
        return Variant(svm, self.change, self.params, row_data)

    def name(self, machine: int) -> str:
        labels = [repr(label) for label in self.classes[list(self.machines[machine])].tolist()]
        return f"class {labels[0]} against {labels[1] if labels[1:] else 'the rest'}"

    def blamed(self, machine: int, error: Exception) -> Exception:
        """A machine's error, changed to name its classes and to refer to the rows of the whole."""
        if isinstance(error, SvmqpError):
            error.args = (f"For {self.name(machine)}: {error}",)
        if isinstance(error, NotSeparableError):
            witness = np.zeros(self.n_samples)
            witness[self.rows(machine)] = error.witness
            error.witness = witness
        return error

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed; those that are not named here go to `settings`."""
        own = {key: changes.pop(key) for key in self.__getstate__().keys() & changes.keys()}
        own["settings"] = {**own.get("settings", self.settings), **changes}
        if not own.keys() <= {"settings", "params"}:
            return dataclasses.replace(self, **own)
        other = object.__new__(type(self))
        vars(other).update(vars(self), **own)
        other._check()
        return other

    def subset(self, rows: Indices) -> Self:
        """The same problem on some of its rows."""
        return self.replace(
            X=self.kernel.subset(self.X, rows, rows),
            y=self.y[rows],
            sample_weight=self.sample_weight[rows],
            row_data={key: array[rows] for key, array in self.row_data.items()},
        )

    @cached_property
    def _members(self) -> list[Indices]:
        return [np.flatnonzero(self.y == label) for label in self.classes]

    def _pair(self, machine: int, rows: Indices) -> SVM:
        kernel, X = self.gram.kernel, self.X
        if kernel.is_pairwise and self.gram.features is not None:
            # Its landmarks are columns of the whole matrix, which a pair's block leaves out.
            kernel, X = Linear(), self.gram.features
        settings = {**self.settings, "kernel": kernel, "sample_weight": self.sample_weight[rows]}
        if self.class_weight is not None:
            pair = self.machines[machine]
            settings["class_weight"] = {self.classes[at]: self._factor(at) for at in pair}
        return self.kind(kernel.subset(X, rows, rows), self.y[rows], **settings)

    def _rest(self, machine: int) -> SVM:
        positive = self.y == self.classes[machine]
        weighted = positive | (self.weights == 0) | self.weigh_rest
        weights = np.where(weighted, self.weights, self.sample_weight)
        svm = self.kind(
            self.X, positive, kernel=self.gram.kernel, sample_weight=weights, **self.settings
        )
        vars(svm)["gram"] = self.gram
        return svm

    def _factor(self, position: int) -> float:
        rows = self._members[position]
        return float(self.weights[rows].sum() / self.sample_weight[rows].sum())

    def _check(self) -> None:
        """Refuse now whatever a machine would refuse later."""
        known = {item.name for item in dataclasses.fields(self.kind)}
        given = [*self.settings, *["class_weight"] * (self.class_weight is not None)]
        if unknown := [name for name in given if name not in known]:
            raise InputError(f"{self.kind.__name__} has no {unknown[0]}. Leave it out.")
        for key, array in self.row_data.items():
            if array.shape[:1] != (self.n_samples,):
                raise InputError(f"row_data[{key!r}] must have one entry for each row of X.")
        if (count := len(self.classes)) < 2:
            raise InputError("y has fewer than two classes with weight. Give rows of two or more.")
        if count * (count - 1 if self.multi_class == "ovo" else 2) // 2 > MOST_MACHINES:
            raise TooLargeError(
                f"{count:,} classes need more than {MOST_MACHINES:,} machines. If y holds "
                'numbers, use regression; otherwise merge classes, or use multi_class="ovr".'
            )
        # The most lopsided machine is the one that limits ν.
        order = np.argsort([self.weights[rows].sum() for rows in self._members]).tolist()
        ends = [order[0], order[-1]] if self.multi_class == "ovo" else [order[0]]
        self.subproblem(self.machines.index(tuple(sorted(ends))))


Problem = Noun | ManyClasses


def describe(
    kind: type[SVM], X: Any, y: Any = None, *, multi_class: Any = "ovo", **settings: Any
) -> SVM | ManyClasses:
    """`kind(X, y, **settings)`, or a `ManyClasses` of it where y has more than two classes."""
    check_choice(multi_class, "multi_class", SCHEMES)
    weigh_rest = settings.pop("weigh_rest", True)
    if issubclass(kind, Classifier) and _has_many_classes(y, settings):
        shared = ("kernel", "sample_weight", "class_weight")
        own = {key: settings.pop(key) for key in shared if key in settings}
        return ManyClasses(kind, X, y, settings, multi_class, weigh_rest=weigh_rest, **own)
    return kind(X, **settings) if kind.task == "novelty" else kind(X, y=y, **settings)  # type: ignore[call-arg]


def data_of(problem: Problem) -> SVM | ManyClasses:
    """What holds a problem's X, y, kernel and weights."""
    return problem if isinstance(problem, ManyClasses) else plain(problem)


def _has_many_classes(y: Any, settings: Mapping[str, Any]) -> bool:
    if not np.ndim(y) or not len(y):
        return False
    labels = as_labels(y, len(y))
    others = labels[labels != labels[0]]
    if not len(others) or (others == others[0]).all():
        return False
    weights = as_weights(settings.get("sample_weight"), len(labels))
    weights = class_weighted(labels, weights, settings.get("class_weight"))
    return len(classes_of(labels, weights)) > 2
