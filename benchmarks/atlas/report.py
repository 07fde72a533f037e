"""The spread of an atlas's ratios."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean

from benchmarks.speed.cases import OURS
from benchmarks.speed.contenders import SKLEARN
from benchmarks.speed.results import Result

EDGES = (0, 0.5, 1, 2, 4, 8, 16, math.inf)
# A job is not counted as slow if it ends within this many seconds of the peer.
UNNOTICED = 1e-3


def ratio(result: Result) -> float:
    """The peer's time over svmqp's. An answer that is not certified counts as the cap's time."""
    ours, peer = result.fastest(OURS), result.fastest(SKLEARN)
    assert ours is not None
    assert peer is not None
    return peer.seconds / (ours.seconds if ours.exact else max(ours.cap or 0, 60.0))


def is_timed(result: Result) -> bool:
    peer = result.fastest(SKLEARN)
    return peer is not None and math.isfinite(peer.seconds)


def table(results: Sequence[Result]) -> str:
    lines = ["| job | svmqp | faster peer | ratio |", "|---|--:|--:|--:|"]
    for result in results:
        if not is_timed(result):
            reason = result.skipped or result.entries[-1].error
            lines.append(f"| {result.case} | | {reason} | |")
            continue
        ours, peer = result.fastest(OURS), result.fastest(SKLEARN)
        assert ours is not None
        assert peer is not None
        fault = "" if ours.exact else f" ({ours.error or 'not certified'})"
        times = (f"{'> ' * (each.cap is not None)}{each.seconds:.3g}" for each in (ours, peer))
        lines.append(f"| {result.case} | {f'{fault} | '.join(times)} | {ratio(result):.2f}× |")
    return "\n".join(lines)


def picture(results: Sequence[Result], path: Path) -> None:
    """Each job's time against the faster peer's."""
    from matplotlib.figure import Figure

    figure, timed = Figure(figsize=(6, 4.5), layout="constrained"), list(filter(is_timed, results))
    axes = figure.add_subplot(xscale="log", yscale="log", xlabel="the faster peer's seconds")
    for label, marker, is_linear in (("kernel", "o", False), ("linear", "^", True)):
        own = [each for each in timed if ("linear" in each.case.lower()) == is_linear]
        seconds = [each.fastest(SKLEARN).seconds for each in own]
        axes.scatter(seconds, list(map(ratio, own)), 22, marker=marker, alpha=0.75, label=label)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_ylabel("how many times faster svmqp is")
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend()
    figure.savefig(path, dpi=110, metadata={"Software": None})


def summary(results: Sequence[Result]) -> str:
    timed = sorted(filter(is_timed, results), key=ratio)
    ratios = [ratio(result) for result in timed]
    slow = [
        result
        for result in timed
        if ratio(result) < 0.5 and result.entries[0].seconds * (1 - ratio(result)) > UNNOTICED
    ]
    bands = list(pairwise(EDGES))
    lines = [
        f"{len(timed)} jobs, of which {sum(bool(result.ours) for result in timed)} are certified; "
        f"{len(results) - len(timed)} more had no file or no peer.",
        f"Geometric mean {geometric_mean(ratios):.2f}×; "
        f"{sum(value >= 1 for value in ratios) / len(ratios):.0%} at 1× or better; "
        f"{len(slow)} under 0.5× and more than 1 ms behind.",
        "",
        "| ratio | " + " | ".join(f"{low:g} to {high:g}" for low, high in bands) + " |",
        "|---|" + "--:|" * len(bands),
        "| jobs | "
        + " | ".join(str(sum(low <= value < high for value in ratios)) for low, high in bands)
        + " |",
    ]
    return "\n".join([*lines, "", "The worst ten:", "", table(timed[:10])])
