"""From `compare`'s arguments to the trials that it will run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from svmqp.arrays import Labels, Points
from svmqp.comparison.row import checked_test
from svmqp.comparison.trial import Trial
from svmqp.comparison.worker import Worker
from svmqp.errors import InputError, SvmqpError, TooLargeError
from svmqp.inputs import check_choice
from svmqp.recovery.primal import stated_form
from svmqp.solving import AUTO, DEFAULT_BACKEND, ENGINE, FORMS
from svmqp.svms import Noun, Problem, check_problem

USUAL_BACKENDS = ("OSQP", "ECOS", "CLARABEL")
# Each has up to seven rows; past this the table is neither quick nor readable.
MOST_MACHINES = 100


@dataclass(frozen=True)
class Entry:
    """One SVM and what was asked for it. With None, the solvers or forms that suit it."""

    name: str
    svm: Noun
    solvers: tuple[str, ...] | None
    forms: tuple[str, ...] | None
    test: tuple[Points, Labels] | None
    time_limit: float | None

    @cached_property
    def local_trial(self) -> Trial | None:
        """The engine's, where it needs no CVXPY and runs no change that a user wrote."""
        form = local_form(self.svm)
        return Trial(self.svm, ENGINE, form, self.time_limit) if form else None

    @property
    def needs_worker(self) -> bool:
        return not (self.local_trial and self.solvers and set(self.solvers) <= {AUTO, ENGINE})

    def trials(self, worker: Worker) -> list[Trial]:
        """The engine has one form, whatever was asked of the backends."""
        engine = self.local_trial or Trial(self.svm, ENGINE, "dual", self.time_limit)

        @cache
        def has_engine() -> bool:
            """Asked only where it matters, as the worker must run a variant's change to tell."""
            with suppress(Exception):  # A backend's row will then say what is wrong.
                return self.local_trial is not None or worker.call(engine.suits_engine)
            return False

        def resolved(name: str) -> str:
            return name if name != AUTO else ENGINE if has_engine() else DEFAULT_BACKEND

        solvers = list(dict.fromkeys(map(resolved, self.solvers or ())))
        trials = [engine] if (ENGINE in solvers if solvers else has_engine()) else []
        for form in self.forms or (FORMS if engine.form == "dual" and has_engine() else ["primal"]):
            names = solvers or self._default_backends(form, worker)
            trials += [Trial(self.svm, x, form, self.time_limit) for x in names if x != ENGINE]
        return trials

    def _default_backends(self, form: str, worker: Worker) -> list[str]:
        able: Sequence[str] = ()
        with suppress(SvmqpError):  # The default backend's row will then say what is wrong.
            able = worker.call(Trial(self.svm, DEFAULT_BACKEND, form, self.time_limit).capable)
        return [name for name in USUAL_BACKENDS if name in able] or [DEFAULT_BACKEND]


def entries(
    svms: Sequence[Problem],
    names: Any,
    solvers: Any,
    forms: Any,
    test: Any,
    time_limit: float | None,
) -> list[Entry]:
    if not svms:
        raise InputError("There is nothing to compare.", "Give SVMs, such as SoftMargin(X, y).")
    for svm in svms:
        check_problem(svm)
    names = _default_names(svms) if names is None else _strings(names, "names")
    if not len(names) == len(set(names)) == len(svms):
        raise InputError(
            f"names is {names}.", f"Give each of the {len(svms)} SVMs a name of its own."
        )
    if sum(len(svm.machines()) for svm in svms if svm.multi_class != "single") > MOST_MACHINES:
        raise TooLargeError(
            f"That is over {MOST_MACHINES} two-class SVMs to compare.",
            "Compare fewer SVMs, or fewer classes.",
        )
    found = []
    each = zip(names, svms, _each(forms, names, "forms"), _each(test, names, "test"), strict=True)
    for name, problem, asked, pair in each:
        whole_test = None if pair is None else checked_test(pair, problem)
        for machine in problem.machines():
            noun, held_out = machine.svm, whole_test and machine.held_out(*whole_test)
            found.append(
                Entry(
                    f"{name}, {machine.name}" if machine.name else name,
                    noun,
                    None if solvers is None else _solvers(solvers),
                    None if asked is None else _forms(asked),
                    held_out if held_out and len(held_out[1]) else None,
                    time_limit,
                )
            )
    return found


def local_form(svm: Noun) -> str | None:
    """The engine's form, where it needs no CVXPY."""
    try:
        return stated_form(svm)
    except SvmqpError:  # Its kernel could not be bound, and its rows will say so.
        return "dual"


def _default_names(svms: Sequence[Problem]) -> list[str]:
    names, seen = [], Counter[str]()
    for svm in svms:
        settings = svm.params if svm.change else svm.telling_settings()
        parts = [f"{key}={value!r}" for key, value in settings.items()]
        if svm.change:
            name = ", ".join([svm.change_name, *parts])
        else:
            name = svm.kind.__name__ + f"({', '.join(parts)})" * bool(parts)
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names


def _solvers(solvers: Any) -> tuple[str, ...]:
    return tuple(name.upper() for name in _strings(solvers, "solvers"))


def _forms(forms: Any) -> tuple[str, ...]:
    for form in (forms := _strings(forms, "forms")):
        check_choice(form, "form", FORMS)
    return tuple(dict.fromkeys(forms))


def _each(value: Any, names: Sequence[str], argument: str) -> list[Any]:
    """One value for all the SVMs, or a mapping from some of their names."""
    if not isinstance(value, Mapping):
        return [value] * len(names)
    if unknown := [name for name in value if name not in names]:
        raise InputError(f"{argument} names {unknown[0]!r}.", f"Name some of {list(names)}.")
    return [value.get(name) for name in names]


def _strings(value: Any, argument: str) -> list[str]:
    items = list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]
    if not items or not all(isinstance(item, str) for item in items):
        raise InputError(f"{argument} is {value!r}.", "Give a list of one or more strings.")
    return items
