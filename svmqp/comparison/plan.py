"""From `compare`'s arguments to the trials that it will run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from svmqp.comparison.row import HeldOut
from svmqp.comparison.trial import Trial
from svmqp.comparison.worker import Worker
from svmqp.errors import InputError, SvmqpError
from svmqp.inputs import check_choice
from svmqp.solving import DEFAULT_BACKEND, ENGINE, FORMS
from svmqp.svms import Noun, Variant, plain

USUAL_BACKENDS = ("OSQP", "ECOS", "CLARABEL")


@dataclass(frozen=True)
class Entry:
    """One SVM and what was asked for it. With `solvers` None, the defaults that can take it."""

    name: str
    svm: Noun
    solvers: tuple[str, ...] | None
    forms: tuple[str, ...]
    test: HeldOut | None
    time_limit: float | None

    @property
    def needs_worker(self) -> bool:
        return self.solvers != (ENGINE,)

    def engine_trials(self) -> list[Trial]:
        """The engine has one form, whatever was asked of the backends."""
        wanted = has_dual(self.svm) if self.solvers is None else ENGINE in self.solvers
        return [Trial(self.svm, ENGINE, "dual", self.time_limit)] if wanted else []

    def backend_trials(self, worker: Worker) -> list[Trial]:
        return [
            Trial(self.svm, solver, form, self.time_limit)
            for form in self.forms
            for solver in self.solvers or self._default_backends(form, worker)
            if solver != ENGINE
        ]

    def _default_backends(self, form: str, worker: Worker) -> list[str]:
        able: Sequence[str] = ()
        with suppress(SvmqpError):  # The default backend's row will then say what is wrong.
            able = worker.call(Trial(self.svm, DEFAULT_BACKEND, form, self.time_limit).capable)
        return [name for name in USUAL_BACKENDS if name in able] or [DEFAULT_BACKEND]


def entries(
    svms: Sequence[Noun], names: Any, solvers: Any, forms: Any, test: Any, time_limit: float | None
) -> list[Entry]:
    if not svms:
        raise InputError("Give compare at least one SVM, such as SoftMargin(X, y).")
    cores = [plain(svm) for svm in svms]
    names = _default_names(svms) if names is None else _strings(names, "names")
    if not len(names) == len(set(names)) == len(svms):
        raise InputError(f"names must give each of the {len(svms)} SVMs a name of its own.")
    columns = (names, svms, cores, _each(forms, names, "forms"), _each(test, names, "test"))
    return [
        Entry(
            name,
            svm,
            None if solvers is None else _solvers(solvers, svm),
            _forms(asked, svm),
            None if pair is None else HeldOut(pair, core),
            time_limit,
        )
        for name, svm, core, asked, pair in zip(*columns, strict=True)
    ]


def has_dual(svm: Noun) -> bool:
    try:
        return svm.qp is not None
    except SvmqpError:  # Its kernel could not be bound, and its rows will say so.
        return True


def _default_names(svms: Sequence[Noun]) -> list[str]:
    names, seen = [], Counter[str]()
    for svm in svms:
        if isinstance(svm, Variant):
            name = repr(svm).removeprefix(f"Variant({svm.svm!r}, ").removesuffix(")")
        else:
            rows = f"{svm.n_samples} rows"
            name = repr(svm).replace(f"({rows}, ", "(", 1).replace(f"({rows})", "", 1)
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names


def _solvers(solvers: Any, svm: Noun) -> tuple[str, ...]:
    auto = ENGINE if has_dual(svm) else DEFAULT_BACKEND
    names = [name.upper() for name in _strings(solvers, "solvers")]
    return tuple(dict.fromkeys(auto if name == "AUTO" else name for name in names))


def _forms(forms: Any, svm: Noun) -> tuple[str, ...]:
    if forms is None:
        return FORMS if has_dual(svm) else FORMS[:1]
    for form in (forms := _strings(forms, "forms")):
        check_choice(form, "Each of forms", FORMS)
    return tuple(dict.fromkeys(forms))


def _each(value: Any, names: Sequence[str], argument: str) -> list[Any]:
    """One value for all the SVMs, or a mapping from some of their names."""
    if not isinstance(value, Mapping):
        return [value] * len(names)
    if unknown := [name for name in value if name not in names]:
        raise InputError(f"{argument} names {unknown[0]!r}, but the SVMs are {list(names)}.")
    return [value.get(name) for name in names]


def _strings(value: Any, argument: str) -> list[str]:
    items = list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]
    if not items or not all(isinstance(item, str) for item in items):
        raise InputError(f"{argument} must be a list of one or more strings, not {value!r}.")
    return items
