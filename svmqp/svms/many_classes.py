"""A many-class problem."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from svmqp.arrays import Indices, Labels, Mask, Points, Vector
from svmqp.errors import InputError, TooLargeError
from svmqp.inputs import as_labels, check_choice
from svmqp.kernels import Kernel, Linear
from svmqp.phrases import Phrase
from svmqp.preparation import Preparation
from svmqp.svms.classification import Classifier, SoftMargin
from svmqp.svms.data import HoldsData, Prepared
from svmqp.svms.labels import class_weighted, several_classes
from svmqp.svms.machines import Machines
from svmqp.svms.problem import DATA, Machine, Scheme
from svmqp.svms.variant import checked_data, data_at

SCHEMES = ("ovo", "ovr")
# One-vs-one on 1,000 classes is just under this. More is nearly always a numeric y, by mistake.
MOST_MACHINES = 500_000
FOR_AMOUNTS = Phrase("If the labels are amounts, this is regression: use {Regression}.")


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
    def codes(self) -> Indices:
        """Each row's place in `classes`; −1 if its class has no weight."""
        places = self.classes[:-1].searchsorted(self.y)
        return np.where(self.classes[places] == self.y, places, -1)

    @cached_property
    def by_class(self) -> Indices:
        """The rows, in the order of their `codes`."""
        return self.codes.argsort(kind="stable")

    @cached_property
    def members(self) -> Indices:
        """For each machine, the codes of its pair of classes or of its one class."""
        every = np.arange(len(self.classes))
        return np.array(
            (every[:, None] < every).nonzero() if self.multi_class == "ovo" else [every]
        ).T

    @cached_property
    def sizes(self) -> Indices:
        """Each machine's number of rows."""
        if self.multi_class == "ovr":
            return np.full(len(self.classes), self.n_samples)
        return np.asarray(self._counts[self.members + 1].sum(axis=1))

    @cached_property
    def first_against_rest(self) -> SoftMargin | None:
        """Where each machine is a plain soft margin: one that has every row, with its weight."""
        if self.kind is not SoftMargin or self.change:
            return None
        return cast(SoftMargin, self.on_every_row(self.codes == 0, None))

    def rows_of(self, codes: Indices) -> Indices:
        """The rows of each of these classes in turn."""
        counts = self._counts[codes + 1]
        shifts = (self._counts.cumsum()[codes + 1] - counts.cumsum()).repeat(counts)
        return np.asarray(self.by_class[np.arange(len(shifts)) + shifts])

    def on_every_row(self, positive: Mask, is_weighted: Mask | None) -> Classifier:
        """The noun with these labels, and with class weights for these rows, or for all."""
        weights = self.weights
        if is_weighted is not None:
            weights = np.where(is_weighted | (weights == 0), weights, self.sample_weight)
        shared = {"kernel": self.gram.kernel, "preparation": self.preparation, **self.settings}
        svm = self.kind(Prepared(self.given, self.X), positive, sample_weight=weights, **shared)
        vars(svm)["gram"] = self.gram
        return svm

    def machines(self) -> Sequence[Machine]:
        return Machines(self)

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
    def _counts(self) -> Indices:
        """The number of rows with each of the `codes`, from −1 up."""
        return np.bincount(self.codes + 1)

    def _check(self) -> None:
        """Refuse now whatever a machine would refuse later."""
        given = [*self.settings, *["class_weight"] * (self.class_weight is not None)]
        if unknown := [name for name in given if name not in self.kind.parameters().keys() - DATA]:
            raise InputError(f"{self.kind.__name__} has no {unknown[0]}.", "Leave it out.")
        count = len(self.classes)
        if count * (count - 1 if self.multi_class == "ovo" else 2) // 2 > MOST_MACHINES:
            raise TooLargeError(
                f"{count:,} classes need more than {MOST_MACHINES:,} machines.",
                FOR_AMOUNTS,
                Phrase('Otherwise merge classes, or use {multi_class="ovr"}.'),
            )
        is_numeric = self.classes.dtype.kind in "iuf"
        if is_numeric and 2 * count > self.n_samples > 20 and _are_amounts(self.classes):
            raise InputError(
                f"The labels have {count:,} values in {self.n_samples:,} rows, as amounts do.",
                FOR_AMOUNTS,
                "If they are classes, give them as text.",
            )
        if self.first_against_rest is not None:  # Making it has checked the settings.
            return
        # The most lopsided machine is the one that limits ν.
        order = np.argsort(np.bincount(self.codes + 1, self.weights)[1:])
        ends = np.sort(order[[0, -1] if self.multi_class == "ovo" else [0]])
        lopsided = self.machines()[int((self.members == ends).all(axis=1).argmax())]
        try:
            lopsided.svm  # noqa: B018
        except InputError as error:
            raise (lopsided.blamed(error) if "nu" in self.kind.parameters() else error) from None


def _are_amounts(values: Labels) -> bool:
    """Fractions, or many whole numbers with more gaps than a numbering of classes leaves."""
    return bool((values % 1).any() or 50 < len(values) < np.ptp(values.astype(float)) / 2)
