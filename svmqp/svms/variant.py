"""An SVM with a user's change to its primal."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices
from svmqp.errors import InputError
from svmqp.inputs import freeze
from svmqp.phrases import Phrase
from svmqp.svms.base import SVM
from svmqp.svms.problem import Problem


@dataclass(frozen=True, eq=False, repr=False)
class Variant(Problem):
    """`change(problem, **params, **row_data, **pair_data)` returns an extension of `svm`'s primal.

    Each array in `row_data` has one entry for each row, and each in `pair_data` one for each pair;
    they are sliced with the rows. `predict(scores, variables)` replaces the SVM's own rule. The
    data, the kernel and the settings are `svm`'s, and are read from the variant as from it.

    `svm` may itself be a variant, whose change then comes first, or have many classes.
    """

    svm: Problem
    change: Callable[..., Any]
    params: Mapping[str, Any] = field(default_factory=dict)
    row_data: Mapping[str, Any] = field(default_factory=dict)
    name: str | None = None
    pair_data: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    predict: Callable[..., Any] | None = field(default=None, kw_only=True)

    qp = None

    def __new__(
        cls,
        svm: Any = None,
        change: Any = None,
        params: Any = None,
        row_data: Any = None,
        name: Any = None,
        *,
        pair_data: Any = None,
        predict: Any = None,
    ) -> Any:
        """A variant of many classes is those classes, with the change in each machine."""
        if not isinstance(svm, Problem) or svm.multi_class == "single" or not callable(change):
            return super().__new__(cls)
        if predict:
            raise InputError(
                "A prediction rule is for one machine, and this problem has many.",
                Phrase("Use {Blank} with {outputs}, for one machine with a score for each class."),
            )
        given = {"params": params, "row_data": row_data, "pair_data": pair_data}
        return svm.replace(**_after(svm, change, given))

    def __post_init__(self) -> None:
        if isinstance(inner := self.svm, Variant) and callable(self.change):
            name = f"{inner.name} and {self.name or super().change_name}"
            own = {"svm": inner.svm, "name": name, "predict": self.predict or inner.predict}
            vars(self).update(_after(inner, self.change, vars(self)) | own)
        if not isinstance(self.svm, SVM) or not callable(self.change):
            raise InputError(
                "Variant takes an SVM and a function of its primal.",
                "Give them as in Variant(SoftMargin(X, y), change).",
            )
        if not (self.predict is None or callable(self.predict)):
            raise InputError(
                f"predict is {self.predict!r}.", "Give a function of the scores and the variables."
            )
        name = self.name or super().change_name
        vars(self).update(checked_data(self), name=name, outputs=self.svm.outputs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "svm":
            raise AttributeError(name)
        return getattr(self.svm, name)

    def __repr__(self) -> str:
        settings = "".join(f", {key}={value!r}" for key, value in self.params.items())
        return f"Variant({self.svm!r}, {self.name}{settings})"

    @property
    def change_name(self) -> str:
        return str(self.name)

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed; those that are not a variant's go to `svm`."""
        names = {item.name for item in dataclasses.fields(self)}
        own = {key: changes.pop(key) for key in names & changes.keys()}
        if changes:
            own["svm"] = own.get("svm", self.svm).replace(**changes)
        return dataclasses.replace(self, **own)

    def subset(self, rows: Indices) -> Self:
        return self.replace(svm=self.svm.subset(rows), **data_at(self, rows))


#: A problem of one machine.
Noun = SVM | Variant


@dataclass(frozen=True)
class _InTurn:
    """Two changes as one. The first takes the arguments that it had, and the second the rest."""

    first: Callable[..., Any]
    its_own: frozenset[str]
    second: Callable[..., Any]

    def __call__(self, problem: Any, **arguments: Any) -> Any:
        problem = self.first(problem, **{key: arguments.pop(key) for key in self.its_own})
        return self.second(problem, **arguments)


def _after(problem: Any, change: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """The change and the data that add this change to any that the problem has."""
    old = {name: getattr(problem, name) for name in ("params", "row_data", "pair_data")}
    new = {name: given.get(name) or {} for name in old}
    _check_distinct([*old.values(), *new.values()])
    if problem.change is not None:
        change = _InTurn(problem.change, frozenset(chain(*old.values())), change)
    return {"change": change, **{name: {**old[name], **new[name]} for name in old}}


def _check_distinct(arguments: list[Any]) -> None:
    for key, uses in Counter(chain(*arguments)).items():
        if uses > 1:
            raise InputError(
                f"{key!r} is given more than once among params, row_data and pair_data.",
                "Give each name once.",
            )


def as_data(arrays: Mapping[str, Any] | None, name: str, shape: tuple[int, ...]) -> dict[str, Any]:
    """Read-only copies of arrays, dense or sparse, whose shapes start as `shape` does."""
    copies = {
        key: freeze(
            sparse.csr_array(value, copy=True) if sparse.issparse(value) else np.array(value)
        )
        for key, value in (arrays or {}).items()
    }
    for key, array in copies.items():
        if array.shape[: len(shape)] != shape:
            raise InputError(
                f"{name}[{key!r}] has shape {array.shape} but X has {shape[0]} rows.",
                f"Give one entry for each {'row' if len(shape) == 1 else 'pair of rows'}, or pass "
                "it in params.",
            )
    return copies


def checked_data(problem: Any) -> dict[str, Any]:
    """Its own copies of `params`, `row_data` and `pair_data`."""
    count = problem.n_samples
    data = {
        "params": dict(problem.params or {}),
        "row_data": as_data(problem.row_data, "row_data", (count,)),
        "pair_data": as_data(problem.pair_data, "pair_data", (count, count)),
    }
    _check_distinct(list(data.values()))
    return data


def data_at(problem: Any, rows: Indices) -> dict[str, Any]:
    """Its `row_data` and `pair_data` for some of its rows."""
    return {
        "row_data": {key: array[rows] for key, array in problem.row_data.items()},
        "pair_data": {key: array[rows][:, rows] for key, array in problem.pair_data.items()},
    }


def check_noun(noun: Any) -> None:
    if not isinstance(noun, Noun):
        raise InputError(
            f"Expected an SVM of one machine, not {type(noun).__name__}.",
            "Give one such as SoftMargin(X, y).",
        )
