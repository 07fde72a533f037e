"""What every problem offers: its data, its machines, `replace` and `subset`."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import numpy as np

from svmqp.arrays import Indices, Labels, Points, Vector
from svmqp.errors import InputError, NotSeparableError, SvmqpError
from svmqp.kernels.base import Kernel
from svmqp.kernels.gram import Gram
from svmqp.parallel import run_tasks
from svmqp.preparation import Preparation
from svmqp.svms.measures import Measure, measure_of

if TYPE_CHECKING:
    from svmqp.svms.base import SVM
    from svmqp.svms.variant import Noun

Task = Literal["classification", "regression", "novelty", "ranking"]
Scheme = Literal["single", "ovo", "ovr"]
Outcome = TypeVar("Outcome")

#: The arguments of a noun that are its data. The others are its settings.
DATA = frozenset({"X", "y", "pairs", "kernel", "sample_weight", "preparation"})


class Problem(ABC):
    """A noun, a `Variant` of one, or `ManyClasses`. Every verb takes any of them."""

    #: The points that the kernel sees, and the rows as they were given; one array if unprepared.
    X: Points
    given: Points
    #: The user's labels or targets; None for one class and for ranking.
    y: Any
    kernel: Kernel
    sample_weight: Any
    preparation: Preparation
    task: Task
    multi_class: Scheme
    #: How many functions one machine has; None for a single one, whose scores are a vector.
    outputs: int | None = None
    #: A variant's own `rule(scores, variables)` for its predictions.
    predict: Callable[..., Any] | None = None

    if TYPE_CHECKING:  # Each kind of problem works these out in its own way.

        @property
        def n_samples(self) -> int: ...
        @property
        def weights(self) -> Vector: ...
        @property
        def row_weights(self) -> Vector: ...
        @property
        def is_ordinal(self) -> bool: ...
        @property
        def is_sphere(self) -> bool: ...
        @property
        def classes(self) -> Labels | None: ...
        @property
        def gram(self) -> Gram: ...
        @property
        def kind(self) -> "type[SVM]": ...
        @property
        def settings(self) -> Mapping[str, Any]: ...
        @property
        def change(self) -> Callable[..., Any] | None: ...
        @property
        def params(self) -> Mapping[str, Any]: ...

    @abstractmethod
    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed, which shares what work it can."""

    @abstractmethod
    def subset(self, rows: Indices) -> Self:
        """The same problem on some of its rows, with whatever it learns from them learnt afresh."""

    def machines(self) -> Sequence["Machine"]:
        """The nouns that it is made of. A noun is its own one machine."""
        return [Machine(self)]

    def each_machine(
        self,
        task: Callable[["Machine"], Outcome],
        n_jobs: int | None = None,
        numbers: Sequence[int] | None = None,
        most_threads: int = 1,
    ) -> list[Outcome]:
        """`task(machine)` for each, or for some, as joblib tasks. An error names its machine."""
        numbers = range(len(self.machines())) if numbers is None else numbers
        return list(run_tasks(partial(_on_machine, task), self, numbers, n_jobs, most_threads))

    @property
    def change_name(self) -> str:
        """What its variant is called."""
        return str(getattr(self.change, "__name__", "variant"))

    @property
    def measure(self) -> Measure:
        """The default score of its predictions."""
        tau = self.setting("tau") if self.kind.registered_name == "quantile" else None
        return measure_of(self.task, tau, self.classes if self.is_ordinal else None)

    @property
    def needs_diagonal(self) -> bool:
        """Whether each new row of kernel values must end with the point's own k(x, x)."""
        return self.is_sphere and self.kernel.is_pairwise and self.gram.features is None

    def setting(self, name: str) -> Any:
        """One of the noun's arguments, given or by default; None if it has no such argument."""
        return self.settings.get(name, _defaults(self.kind).get(name))

    def telling_settings(self) -> dict[str, Any]:
        """The settings that describe it: those given by position, then the unusual keywords."""
        items = sorted(dataclasses.fields(self.kind), key=lambda item: bool(item.kw_only))
        given = {"kernel": self.kernel, **self.settings}
        return {
            item.name: value
            for item in items
            if item.name not in DATA - {"kernel"}
            and ((value := given.get(item.name, item.default)) != item.default or not item.kw_only)
        }


@dataclass(frozen=True, eq=False)
class Machine:
    """One function f to be found. Its noun is made anew when asked for, as it copies its rows."""

    whole: Problem
    number: int = 0
    #: The places in `whole.classes` of its pair, or of its one class against the rest.
    members: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        """Empty where it is the whole problem."""
        return ""

    @property
    def rows(self) -> Indices:
        """The rows of the whole that it is trained on, in order."""
        return np.arange(self.whole.n_samples)

    @property
    def svm(self) -> "Noun":
        return self.whole  # type: ignore[return-value]

    def coefficients(self, alpha: Vector) -> Vector:
        """The coefficient of each of its rows in w."""
        return self.svm.coefficients(alpha)

    def held_out(self, X: Points, y: Labels) -> tuple[Points, Labels]:
        """Those of the whole's test rows that this machine can be scored on, as it takes them."""
        return X, y

    def blamed(self, error: Exception) -> Exception:
        """Its error, changed to name its classes and to refer to the rows of the whole."""
        if self.name and isinstance(error, SvmqpError):
            error.within(f"For {self.name}")
        if isinstance(error, NotSeparableError):
            witness = np.zeros(self.whole.n_samples)
            witness[self.rows], error.witness = error.witness, witness
        return error


def check_problem(problem: Any) -> None:
    if not isinstance(problem, Problem):
        raise InputError(
            f"Expected an SVM, not {type(problem).__name__}.", "Give one such as SoftMargin(X, y)."
        )


@lru_cache(256)
def _defaults(kind: Any) -> dict[str, Any]:
    return {item.name: item.default for item in dataclasses.fields(kind)}


def _on_machine(task: Callable[[Machine], Outcome], problem: Problem, number: int) -> Outcome:
    machine = problem.machines()[number]
    try:
        return task(machine)
    except SvmqpError as error:
        machine.blamed(error)
        raise
