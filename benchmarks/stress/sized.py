"""python -m benchmarks.stress.sized [--first SEED] [--count N] [--jobs N]"""

import argparse
import math
import sys
from collections import Counter

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.stress.arithmetic import extended
from benchmarks.stress.outcomes import SOLVED, SOUND, Outcome, judged, print_shares
from benchmarks.stress.peer import SHORTEST_SECONDS, peer_seconds
from benchmarks.stress.realistic import case

# The share of the problems that must end optimal, or be rightly refused.
TARGET = 0.99
# A solve is slow at this many times scikit-learn's CPU time.
SLOW = 5


def run(seed: int) -> tuple[Outcome, float]:
    """The outcome, and scikit-learn's time."""
    with threadpool_limits(1):
        outcome = judged(seed, drawn := case(seed), extended)
        return outcome, peer_seconds(drawn, outcome.seconds / SLOW)


def is_slow(outcome: Outcome, peer: float) -> bool:
    return SHORTEST_SECONDS < peer < outcome.seconds / SLOW


def main() -> int:
    parser = argparse.ArgumentParser(description="Judge svmqp on problems of real sizes.")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=-1, help="processes, of one thread each")
    options = parser.parse_args()
    if np.finfo(np.longdouble).nmant < 63:
        parser.error("the judge needs a long double of 80 bits or more, which this system lacks")
    seeds, runs = range(options.first, options.first + options.count), []
    for outcome, peer in Parallel(options.jobs, return_as="generator")(map(delayed(run), seeds)):
        runs.append((outcome, peer))
        if outcome.outcome not in SOLVED or is_slow(outcome, peer):
            against = f" against scikit-learn's {peer:.3f}" * is_slow(outcome, peer)
            print(f"  {outcome}, {outcome.seconds:.2f} s{against}", flush=True)

    outcomes = [outcome for outcome, _ in runs]
    faults = sum(each.outcome not in SOUND for each in outcomes)
    counts, slow = Counter(each.outcome for each in outcomes), sum(is_slow(*each) for each in runs)
    print(f"{len(runs):,} problems, {faults} faults: {dict(counts)}")
    print(f"The longest solve took {max(each.seconds for each in outcomes):.1f} s.")
    stated = sum(not math.isnan(peer) for _, peer in runs)
    print(f"scikit-learn can state {stated:,}, and {slow} took over {SLOW} times its time.")
    print_shares(outcomes)
    return int(bool(faults or slow) or sum(map(counts.__getitem__, SOLVED)) < TARGET * len(runs))


if __name__ == "__main__":
    sys.exit(main())
