"""How a solution was found. docs/engine.md lists the words that a trace uses."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

Start = Literal["kept", "dropped"] | None


class Stop(StrEnum):
    """Why the engine ended."""

    CONVERGED = "converged"
    TIME_LIMIT = "time limit"
    ITERATION_LIMIT = "iteration limit"
    WORK_LIMIT = "work limit"
    STALLED = "stalled"
    MATRIX_ROUNDING = "matrix rounding"
    FLOAT64 = "float64"


@dataclass(frozen=True)
class Trace:
    #: The methods that ran, in order.
    route: tuple[str, ...] = ()
    #: What became of a given start or a backend's answer; None if there was none.
    start: Start = None
    #: Why the work ended. The engine gives the value of a `Stop`.
    stopped: str = ""
    #: The engine's rounds: working sets, outer steps and Newton steps.
    iterations: int = field(default=0, compare=False)

    def then(self, later: "Trace") -> "Trace":
        """This work, followed by more that started from its answer."""
        start = self.start and ("dropped" if later.start == "dropped" else self.start)
        return Trace(self.route + later.route, start, later.stopped, later.iterations)
