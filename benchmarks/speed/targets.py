"""What counts as fast enough. A case that is missing or inexact never helps to meet a target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Literal, NamedTuple

from benchmarks.speed.results import Result


class Outcome(NamedTuple):
    measure: str
    value: str
    target: str
    verdict: Literal["met", "short", "incomplete", ""]


@dataclass(frozen=True)
class Speedup:
    """The least speed-up over a team's fastest: as a geometric mean, and in the worst case."""

    team: str
    mean: float | None = None
    worst: float | None = None

    def outcomes(self, results: Sequence[Result]) -> Iterator[Outcome]:
        entered = [result for result in results if result.skipped or result.fastest(self.team)]
        ratios = [ratio for result in entered if (ratio := result.speedup(self.team))]
        capped = any(
            peer.cap is not None for result in entered if (peer := result.fastest(self.team))
        )
        count = "" if len(ratios) == len(entered) else f" ({len(ratios)} of {len(entered)} cases)"
        for measure, summary, least in (
            ("geometric mean", geometric_mean, self.mean),
            ("worst case", min, self.worst),
        ):
            value = summary(ratios) if ratios else None
            shown = "–" if value is None else f"{'≥ ' * capped}{value:.3g}×{count}"
            name = f"speed-up over {self.team}, {measure}"
            if least is None:
                yield Outcome(name, shown, "", "")
                continue
            goal = f"≥ {least:.3g}×" + (f" ({1 / least:.3g}× its time)" if least < 1 else "")
            holds = None if value is None else value >= least
            yield _outcome(name, shown, goal, entered, holds, whole=not count)


@dataclass(frozen=True)
class Limit:
    """The most that svmqp may take on the case at this place in its group."""

    case: int
    most: float
    unit: Literal["s", "GB"]

    def outcomes(self, results: Sequence[Result]) -> Iterator[Outcome]:
        result, shown, holds = results[self.case], "–", None
        if ours := result.ours:
            assert ours.peak_bytes is not None
            value = ours.seconds if self.unit == "s" else ours.peak_bytes / 1e9
            shown, holds = f"{value:.3g} {self.unit}", value <= self.most
        yield _outcome(result.case, shown, f"≤ {self.most:g} {self.unit}", [result], holds)


@dataclass(frozen=True)
class Growth:
    """From one case to another, time grows at most `allowance` times as much as the work does."""

    small: int
    large: int
    work: Literal["rows", "rows × support vectors"]
    allowance: float = 1.0

    def outcomes(self, results: Sequence[Result]) -> Iterator[Outcome]:
        pair, shown, goal, holds = [results[self.small], results[self.large]], "–", "–", None
        if (small := pair[0].ours) and (large := pair[1].ours):
            assert small.rows and large.rows and small.support and large.support  # noqa: PT018
            work, time = large.rows / small.rows, large.seconds / small.seconds
            if self.work != "rows":
                work *= large.support / small.support
            most = self.allowance * work
            shown, goal, holds = f"{time:.3g}×", f"≤ {most:.3g}×", time <= most
        yield _outcome(f"growth of time, against {self.work}", shown, goal, pair, holds)


Target = Speedup | Limit | Growth


def _outcome(
    measure: str,
    value: str,
    target: str,
    results: Sequence[Result],
    holds: bool | None,
    whole: bool = True,
) -> Outcome:
    if holds is False or any(not result.skipped and result.ours is None for result in results):
        return Outcome(measure, value, target, "short")
    return Outcome(measure, value, target, "met" if holds and whole else "incomplete")
