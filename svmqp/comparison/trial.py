"""One solve, timed so that it neither pays for nor profits from any other."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numba.core import event

from svmqp.comparison.worker import SETUP_SECONDS, Allow
from svmqp.results import Solution
from svmqp.solving import ENGINE, capable_backends, engine_form, solve_quietly
from svmqp.svms import Noun

# A backend needs only to have been run once. The engine picks its method, and so what it compiles,
# by the rows against the features, and warms up on enough rows to make the same choice.
BACKEND_WARM_UP_ROWS = 20
ENGINE_WARM_UP_ROWS = 1000
# A solver that stops itself at the limit needs a moment more, to certify what it has.
GRACE_SECONDS, GRACE_SHARE = 2.0, 0.1
# A user's kernel might compile something on every call.
MOST_ATTEMPTS = 5

Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Trial:
    svm: Noun
    solver: str
    form: str
    time_limit: float | None

    def warm_up(self, allow: Allow = lambda seconds: None) -> None:
        """Solve a few of the rows, so that whatever must be imported or compiled has been."""
        most = ENGINE_WARM_UP_ROWS if self.solver == ENGINE else BACKEND_WARM_UP_ROWS
        with suppress(Exception):  # The real solve reports what is wrong.
            replace(self, svm=_sample(self.svm, most))._solve(allow, polish=False)

    def capable(self, allow: Allow) -> list[str]:
        """The installed backends that can take this SVM in this form."""
        return self._asked(partial(capable_backends, form=self.form), allow)

    def suits_engine(self, allow: Allow) -> bool:
        return self._asked(engine_form, allow) is not None

    def run(self, allow: Allow = lambda seconds: None) -> Solution:
        """The solution, from an attempt that no compiling slowed or cut short."""
        for _ in range(MOST_ATTEMPTS):
            solution, first_compile = self._solve(allow, polish=True)
            if first_compile is None or (
                first_compile > (solution.raw or solution).seconds
                and solution.status != "user_limit"
            ):
                break
        return solution

    def run_remotely(self, allow: Allow) -> Solution:
        """A worker's task. The solution travels without the data, which the parent has."""
        self.warm_up(allow)
        return self.run(allow).detached()

    def _asked(self, question: Callable[[Noun], Reply], allow: Allow) -> Reply:
        with self._watched(allow):
            with suppress(Exception):  # A variant may hold data that fits only the whole.
                return question(_sample(self.svm, BACKEND_WARM_UP_ROWS))
            return question(self.svm)

    def _solve(self, allow: Allow, polish: bool) -> tuple[Solution, float | None]:
        """A solution, and after how many seconds Numba first compiled or loaded code, if it did."""
        svm = self.svm.replace(kernel=self.svm.kernel)  # It shares the data, but no Gram or QP.
        form = None if self.solver == ENGINE else self.form
        with self._watched(allow) as compiling:
            solution = solve_quietly(
                svm, self.solver, form, polish=polish, time_limit=self.time_limit
            )
        return solution, compiling.first

    @contextmanager
    def _watched(self, allow: Allow) -> Iterator["_Compiling"]:
        limit = self.time_limit
        compiling = _Compiling(allow, limit and (1 + GRACE_SHARE) * limit + GRACE_SECONDS)
        with warnings.catch_warnings(), event.install_listener("numba:compiler_lock", compiling):
            warnings.simplefilter("ignore")  # A user's kernel or change would warn for every row.
            yield compiling


class _Compiling(event.Listener):  # type: ignore[misc]
    """Notes when Numba is at work, and keeps that time from counting towards being killed."""

    def __init__(self, allow: Allow, seconds: float | None) -> None:
        self.first: float | None = None
        self._allow, self._seconds, self._depth = allow, seconds, 0
        allow(seconds)
        self._started = time.monotonic()

    def on_start(self, _: Any) -> None:
        self._depth += 1
        if self.first is None:
            self.first = time.monotonic() - self._started
        if self._depth == 1:
            self._allow(SETUP_SECONDS)

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._allow(self._seconds)


def _sample(svm: Noun, most: int) -> Noun:
    sides = [True] if svm.classes is None else [svm.y == label for label in svm.classes]
    rows = [np.flatnonzero((svm.weights > 0) & side)[: most // len(sides) or 1] for side in sides]
    return svm if svm.n_samples <= most else svm.subset(np.sort(np.concatenate(rows)))
