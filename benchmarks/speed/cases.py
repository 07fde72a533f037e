"""The terms in which a benchmark is stated: a machine, those who fit it, and on what."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchmarks.speed.data import Data, Source
from svmqp import svms
from svmqp.model.exchange.libsvm import libsvm_kernel
from svmqp.multiclass import describe

#: The team whose times are compared with each other team's fastest.
OURS = "svmqp"
#: What is timed. It returns its answer, which is judged afterwards.
Job = Callable[[], Any]

_KERNEL_DEFAULTS = {"degree": 3, "gamma": 1.0, "coef0": 0.0}
_NOUNS: dict[str, type[svms.SVM]] = {
    "SVC": svms.SoftMargin,
    "NuSVC": svms.NuMargin,
    "SVR": svms.Regression,
    "NuSVR": svms.NuRegression,
    "OneClassSVM": svms.OneClass,
}


class Machine:
    """An SVM, as an estimator's name and parameters. With no `kernel`, it is RBF."""

    def __init__(self, estimator: str = "SVC", **params: Any) -> None:
        self.estimator, self.params = estimator, params

    def __str__(self) -> str:
        settings = (
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in self.params.items()
        )
        return f"{self.estimator}({', '.join(settings)})"

    def noun(self, data: Data) -> Any:
        settings, kind = dict(self.params), _NOUNS[self.estimator]
        kernel = settings.pop("kernel", "rbf")
        shape = {name: settings.pop(name, default) for name, default in _KERNEL_DEFAULTS.items()}
        kernel = libsvm_kernel(kernel, shape.get) if isinstance(kernel, str) else kernel
        return describe(kind, data.X, data.y, kernel=kernel, **settings)


@dataclass(frozen=True)
class Contender:
    """One way to do a case's work. Those that share a name are configurations of one peer."""

    name: str
    team: str
    #: Does whatever is not timed, and returns the rest.
    prepare: Callable[[Machine, Data], Job]
    configuration: str = ""
    #: False where only the first layout is worth a try.
    minds_layout: bool = True


class Unjudged(NamedTuple):
    """A peer's answer that no certificate reads. It is compared with svmqp's objective."""

    #: Gives its objective, and its worst violation of a constraint. This is not timed.
    evaluate: Callable[[], tuple[float, float]]


class Rules(NamedTuple):
    #: svmqp's time counts only if its answer is certified to this gap.
    gap: float = 1e-10
    #: The seconds after which a contender is stopped.
    our_cap: float = 120.0
    peer_cap: float = 15.0
    #: A peer is also stopped at this many times its team's fastest so far.
    far_slower: float = 2.0


RULES = Rules()


@dataclass(frozen=True)
class Case:
    source: Source
    machine: Machine
    #: The first peer of each team sets the cap on the others, so the likely fastest goes first.
    contenders: tuple[Contender, ...]
    note: str = ""
    #: Run once, in a new interpreter, and count the whole process's memory.
    alone: bool = False
    #: False for a command, whose work and memory are a child process's.
    warm_up: bool = True
    rules: Rules = RULES

    @property
    def name(self) -> str:
        return "; ".join(filter(None, [str(self.source), str(self.machine), self.note]))
