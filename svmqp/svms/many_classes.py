"""A many-class problem, and the two-class machines that it is made of."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmqp.arrays import Indices, Labels, Mask, Points, Vector
from svmqp.conventions import Convention
from svmqp.errors import InputError, TooLargeError
from svmqp.inputs import as_labels, as_vector, as_weights, check_choice, freeze
from svmqp.kernels import Kernel, Linear
from svmqp.losses import Hinge
from svmqp.phrases import Phrase, Setting
from svmqp.preparation import Preparation
from svmqp.qp import DualQP, Stack
from svmqp.qp.stack import Layout
from svmqp.svms.base import SVM
from svmqp.svms.classification import Classifier, SoftMargin
from svmqp.svms.data import HoldsData, Prepared
from svmqp.svms.joint import CrammerSinger, WestonWatkins
from svmqp.svms.labels import class_weighted, classes_of, several_classes
from svmqp.svms.problem import DATA, Machine, Scheme
from svmqp.svms.ranking import Ranking, pairs_from
from svmqp.svms.variant import Noun, Variant, checked_data, data_at

SCHEMES = ("ovo", "ovr")
#: The soft margins that take every class in one problem.
JOINT = {"crammer_singer": CrammerSinger, "weston_watkins": WestonWatkins}
# One-vs-one on 1,000 classes is just under this. More is nearly always a numeric y, by mistake.
MOST_MACHINES = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class ManyClasses(HoldsData):
    """A two-class noun, `kind`, with its other `settings`, applied to any number of classes.

    "ovo" has a machine for each pair of classes i < j, on their rows, with j positive. "ovr" has
    one for each class against the rest, on every row. Class weights, the preparation and whatever
    a kernel learns are resolved once on all the rows. A class with no weight is as if absent.
    """

    kind: type[Classifier]
    X: Points
    y: Any
    settings: Mapping[str, Any] = field(default_factory=dict)
    multi_class: Scheme = "ovo"
    kernel: Kernel = field(default=Linear())
    sample_weight: Any = None
    class_weight: Any = None
    #: Whether class weights apply to "the rest" in one-vs-rest. In LIBLINEAR they do not.
    weigh_rest: bool = True
    #: With `change`, each machine is a `Variant`, and its data is sliced with its rows.
    change: Callable[..., Any] | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    row_data: Mapping[str, Any] = field(default_factory=dict)
    preparation: Preparation = field(default=Preparation())
    pair_data: Mapping[str, Any] = field(default_factory=dict)

    task = "classification"

    def __post_init__(self) -> None:
        if not (isinstance(self.kind, type) and issubclass(self.kind, Classifier)):
            raise InputError(
                f"kind is {self.kind!r}.", "Give a classifier's class itself, such as SoftMargin."
            )
        check_choice(self.multi_class, "multi_class", SCHEMES)
        super().__post_init__()
        self._set(y=as_labels(self.y, self.n_samples), settings=dict(self.settings))
        self._set(**checked_data(self))
        self._check()

    def __repr__(self) -> str:
        settings = {**self.settings, "kernel": self.kernel, **self.params}
        listed = ", ".join(f"{key}={value!r}" for key, value in settings.items())
        return (
            f"ManyClasses({self.kind.__name__}, {self.n_samples} rows, {len(self.classes)} "
            f"classes, {self.multi_class}, {listed})"
        )

    @cached_property
    def weights(self) -> Vector:
        return class_weighted(self.y, self.sample_weight, self.class_weight)

    @cached_property
    def classes(self) -> Labels:
        return several_classes(self.y, self.weights)

    @cached_property
    def rows_by_class(self) -> list[Indices]:
        return [np.flatnonzero(self.y == label) for label in self.classes]

    @cached_property
    def codes(self) -> Indices:
        """Each row's place in `classes`; −1 if its class has no weight."""
        codes = np.full(self.n_samples, -1)
        for code, rows in enumerate(self.rows_by_class):
            codes[rows] = code
        return codes

    @property
    def sizes(self) -> Indices:
        """Each machine's number of rows."""
        if self.multi_class == "ovr":
            return np.full(len(self.classes), self.n_samples)
        return np.asarray(self._counts[self._members].sum(axis=1))

    @cached_property
    def row_variables(self) -> DualQP | None:
        """Each row's variable as a negative, and then as a positive; unless machines differ."""
        is_built_in = type(self.setting("loss")).__module__ == Hinge.__module__
        if self.kind is not SoftMargin or self.change or not is_built_in:
            return None
        if isinstance(self.setting("C"), Convention):
            return None
        qp: Any
        sides, is_first = [], self.codes == 0
        for sign in (-1.0, 1.0):
            if sign < 0 or not self.weigh_rest:
                is_weighted = sign > 0 or self.weigh_rest or self.multi_class == "ovo"
                svm = self.on_every_row(is_first, np.full(self.n_samples, is_weighted))
            if (qp := svm.qp) is None:
                return None
            flips = sign * svm.signs
            ends = flips * qp.lower + 0.0, flips * qp.upper + 0.0
            sides.append([flips * qp.target, np.minimum(*ends), np.maximum(*ends), qp.ridge])
        target, lower, upper, ridge = np.hstack(sides)
        rows = np.tile(qp.rows, 2)
        return DualQP(
            qp.gram, rows, target, lower, upper, ridge, 0 * rows, qp.sums, qp.intercept_scaling
        )

    def stack(self, numbers: Indices) -> Stack:
        """These machines' dual QPs, from `row_variables`."""
        members, count, qp = self._members[numbers], self.n_samples, self.row_variables
        assert qp is not None
        sizes = self.sizes[numbers]
        owners = np.repeat(np.arange(len(numbers)), sizes)
        if self.multi_class == "ovr":
            points = np.tile(np.arange(count), len(numbers))
        else:
            points = np.concatenate([self.rows_by_class[code] for code in members.ravel().tolist()])
            points = np.sort(points + count * owners) - count * owners
        which = points + count * (self.codes[points] == members[owners, -1])
        fields = (each.take(which) for each in (qp.target, qp.lower, qp.upper, qp.ridge, qp.group))
        starts = np.append(0, np.cumsum(sizes))
        whole = DualQP(qp.gram, np.arange(len(points)), *fields, qp.sums, qp.intercept_scaling)  # type: ignore[call-arg]
        return Stack(whole, Layout(starts, starts, points))

    def on_every_row(self, positive: Mask, is_weighted: Mask) -> Classifier:
        """The noun with these labels, and with class weights for these rows."""
        weights = np.where(is_weighted | (self.weights == 0), self.weights, self.sample_weight)
        shared = {"kernel": self.gram.kernel, "preparation": self.preparation, **self.settings}
        svm = self.kind(Prepared(self.given, self.X), positive, sample_weight=weights, **shared)
        vars(svm)["gram"] = self.gram
        return svm

    def machines(self) -> Sequence[Machine]:
        return _Machines(self)

    def name(self, machine: int) -> str:
        return self.machines()[machine].name

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed; those that are not named here go to `settings`."""
        names = {item.name for item in dataclasses.fields(self)}
        own = {key: changes.pop(key) for key in names & changes.keys()}
        return super().replace(
            **own | {"settings": {**own.get("settings", self.settings), **changes}}
        )

    def subset(self, rows: Indices, **changes: Any) -> Self:
        return super().subset(rows, **data_at(self, rows), **changes)

    @cached_property
    def _members(self) -> Indices:
        """For each machine, its pair of classes or its one class."""
        every = np.arange(len(self.classes))
        return np.argwhere(every[:, None] < every) if self.multi_class == "ovo" else every[:, None]

    @cached_property
    def _counts(self) -> Indices:
        return np.array([len(rows) for rows in self.rows_by_class])

    def _check(self) -> None:
        """Refuse now whatever a machine would refuse later."""
        given = [*self.settings, *["class_weight"] * (self.class_weight is not None)]
        if unknown := [name for name in given if name not in self.kind.parameters().keys() - DATA]:
            raise InputError(f"{self.kind.__name__} has no {unknown[0]}.", "Leave it out.")
        count = len(self.classes)
        for_amounts = Phrase("If the labels are amounts, this is regression: use {Regression}.")
        if count * (count - 1 if self.multi_class == "ovo" else 2) // 2 > MOST_MACHINES:
            raise TooLargeError(
                f"{count:,} classes need more than {MOST_MACHINES:,} machines.",
                for_amounts,
                Phrase('Otherwise merge classes, or use {multi_class="ovr"}.'),
            )
        is_numeric = self.classes.dtype.kind in "iuf"
        if is_numeric and 2 * count > self.n_samples > 20 and _are_amounts(self.classes):
            raise InputError(
                f"The labels have {count:,} values in {self.n_samples:,} rows, as amounts do.",
                for_amounts,
                "If they are classes, give them as text.",
            )
        # The most lopsided machine is the one that limits ν.
        order = np.argsort(np.bincount(self.codes + 1, self.weights)[1:])
        ends = np.sort(order[[0, -1] if self.multi_class == "ovo" else [0]])
        lopsided = self.machines()[int((self._members == ends).all(axis=1).argmax())]
        try:
            lopsided.svm  # noqa: B018
        except InputError as error:
            raise (lopsided.blamed(error) if "nu" in self.kind.parameters() else error) from None


def _are_amounts(values: Labels) -> bool:
    """Fractions, or many whole numbers with more gaps than a numbering of classes leaves."""
    return bool((values % 1).any() or 50 < len(values) < np.ptp(values.astype(float)) / 2)


@dataclass(frozen=True, eq=False)
class _Machines(Sequence[Machine]):
    """Made when asked for. Kept ones would make a cycle, and hold a worker's copy of X open."""

    whole: ManyClasses

    def __len__(self) -> int:
        return len(self.whole._members)

    def __getitem__(self, at: Any) -> Any:
        numbers = range(len(self))[at]
        if isinstance(numbers, range):
            return [self[number] for number in numbers]
        kind = _Pair if self.whole.multi_class == "ovo" else _OneAgainstRest
        return kind(self.whole, numbers, tuple(self.whole._members[numbers].tolist()))


@dataclass(frozen=True, eq=False)
class _TwoSides(Machine):
    """Its last member is the positive class."""

    whole: ManyClasses

    @property
    def labels(self) -> Labels:
        return self.whole.classes[list(self.members)]

    @property
    def name(self) -> str:
        first, *second = map(repr, self.labels.tolist())
        return f"class {first} against {second[0] if second else 'the rest'}"

    @property
    def svm(self) -> Noun:
        whole, rows = self.whole, self.rows
        svm = self._two_classes(rows)
        if whole.change is None:
            return svm
        return Variant(svm, whole.change, whole.params, **data_at(whole, rows))

    def coefficients(self, alpha: Vector) -> Vector:
        return np.where(self.whole.y[self.rows] == self.labels[-1], alpha, -alpha)

    def _two_classes(self, rows: Indices) -> SVM:
        raise NotImplementedError


class _Pair(_TwoSides):
    @property
    def rows(self) -> Indices:
        sides = [self.whole.rows_by_class[member] for member in self.members]
        return np.sort(np.concatenate(sides), kind="stable")

    def held_out(self, X: Points, y: Labels) -> tuple[Points, Labels]:
        rows = np.flatnonzero(np.isin(y, self.labels))
        if self._is_on_features:
            return self.whole.gram.kernel.features(X[rows]), y[rows]
        return self.whole.kernel.subset(X, rows, self.rows), y[rows]

    @property
    def _is_on_features(self) -> bool:
        """Where landmarks are columns of the whole matrix, which a pair's block leaves out."""
        return self.whole.kernel.is_pairwise and self.whole.gram.features is not None

    def _two_classes(self, rows: Indices) -> SVM:
        whole, X = self.whole, self.whole.X
        shared: dict[str, Any] = {"kernel": whole.gram.kernel, "preparation": whole.preparation}
        if self._is_on_features:
            shared["kernel"], X = Linear(), whole.gram.features
        X = freeze(shared["kernel"].subset(X, rows, rows))
        given = X if whole.given is whole.X else freeze(whole.given[rows])
        if whole.class_weight is not None:
            shared["class_weight"] = dict(
                zip(self.labels, map(self._factor, self.members), strict=True)
            )
        weights = whole.sample_weight[rows]
        svm = whole.kind(
            Prepared(given, X), whole.y[rows], sample_weight=weights, **shared, **whole.settings
        )
        svm.inherit(whole, rows)
        return svm

    def _factor(self, member: int) -> float:
        rows = self.whole.rows_by_class[member]
        return float(self.whole.weights[rows].sum() / self.whole.sample_weight[rows].sum())


class _OneAgainstRest(_TwoSides):
    """Its noun's labels are False and True."""

    def held_out(self, X: Points, y: Labels) -> tuple[Points, Labels]:
        return X, y == self.labels[0]

    def _two_classes(self, rows: Indices) -> SVM:
        positive = self.whole.codes == self.members[0]
        return self.whole.on_every_row(positive, positive | self.whole.weigh_rest)


def describe(
    kind: type[SVM], X: Any, y: Any = None, *, multi_class: Any = "ovo", **settings: Any
) -> SVM | ManyClasses:
    """`kind(X, y, **settings)`, or a `ManyClasses` of it where y has more than two classes.

    "crammer_singer" and "weston_watkins" give those nouns in place of a `SoftMargin`, even for two
    classes. For `Ranking`, y may be targets, which are paired within any `groups`.
    """
    check_choice(multi_class, "multi_class", (*SCHEMES, *JOINT))
    weigh_rest = settings.pop("weigh_rest", True)
    if multi_class in JOINT:
        return JOINT[multi_class](X, y, **_joint_settings(kind, multi_class, settings))
    if issubclass(kind, Ranking):
        return _ranking(kind, X, y, **settings)
    if issubclass(kind, Classifier) and _has_many_classes(y, settings):
        own = {key: settings.pop(key) for key in settings.keys() & (DATA | {"class_weight"})}
        return ManyClasses(kind, X, y, settings, multi_class, weigh_rest=weigh_rest, **own)
    return kind(X, **settings) if kind.task == "novelty" else kind(X, y=y, **settings)  # type: ignore[call-arg]


def _joint_settings(kind: type[SVM], scheme: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    own = {"loss": Hinge(), "penalty": "l2"}
    is_hinge = all(settings.get(name, value) == value for name, value in own.items())
    if kind not in (SoftMargin, JOINT[scheme]) or not is_hinge:
        raise InputError(
            Phrase(
                "{chosen} is a soft margin with the hinge loss and the l2 penalty.",
                chosen=Setting("multi_class", f'"{scheme}"'),
            ),
            Phrase('For any other SVM, use {multi_class="ovo"} or {multi_class="ovr"}.'),
        )
    return {name: value for name, value in settings.items() if name not in own}


def _ranking(kind: type[Ranking], X: Any, y: Any, groups: Any = None, **settings: Any) -> Ranking:
    """With targets, a weight belongs to a row. It has k copies, and so have its pairs."""
    if "pairs" in settings or np.shape(y)[1:] == (2,):
        return kind(X, **{"pairs": y} | settings)
    pairs = pairs_from(as_vector(y, X.shape[0] if hasattr(X, "shape") else len(X), "y"), groups)
    weights = as_weights(settings.pop("sample_weight", None), len(y))
    return kind(X, pairs, sample_weight=weights[pairs].prod(axis=1), **settings)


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
