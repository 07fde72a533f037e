"""python -m benchmarks.stress [--problems N] [--first SEED] [--jobs N] [--peers]"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Sequence

from joblib import Parallel, delayed

from benchmarks.stress import outcomes
from benchmarks.stress.arithmetic import balls
from benchmarks.stress.problems import further_case
from benchmarks.stress.trial import PEERS, Trial, run

# The share of the representable problems that must end optimal, or be rightly refused.
TARGET = 0.99
# The share of all the problems that may end uncertified.
MOST_UNCERTIFIED = 0.05
# A run that takes longer than this counts as a hang.
HANG_SECONDS = 60
# One seed in this many also gives a problem that the oracle cannot state, and the judge can.
FURTHER_EVERY = 4


def main() -> int:
    parser = argparse.ArgumentParser(description="Judge svmqp on hostile random problems.")
    parser.add_argument("--problems", type=int, default=20_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=-1, help="processes")
    parser.add_argument("--peers", action="store_true", help="also run SVC and three backends")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.problems)
    in_parallel = Parallel(options.jobs)
    trials: list[Trial] = in_parallel(delayed(run)(seed, options.peers) for seed in seeds)

    faults = [t for t in trials if t.outcome not in outcomes.SOUND or t.seconds > HANG_SECONDS]
    counts = dict(Counter(trial.outcome for trial in trials))
    print(f"{len(trials):,} problems, {len(faults)} faults: {counts}")
    print(f"The longest solve took {max(trial.seconds for trial in trials):.1f} s.")
    for trial in faults:
        print(f"  seed {trial.seed}: {trial.outcome} ({trial.noun}, {trial.kernel})")
    print_outcomes("Kernel", trials, lambda trial: trial.kernel)
    print_outcomes("Noun", trials, lambda trial: trial.noun)
    if options.peers:
        print_peers(trials)
    further = in_parallel(delayed(run_further)(seed) for seed in seeds[::FURTHER_EVERY])
    wrong = [each for each in further if each.outcome not in outcomes.SOUND]
    counts = dict(Counter(each.outcome for each in further))
    print(f"\n{len(further):,} further problems, {len(wrong)} faults: {counts}", *wrong, sep="\n  ")
    outcomes.print_shares(further)
    uncertified = 1 - solved_share([*trials, *further])
    print(f"\nOf them all, {uncertified:.1%} ended uncertified.")
    is_short = solved_share([t for t in trials if t.representable]) < TARGET
    return int(bool(faults or wrong) or is_short or uncertified >= MOST_UNCERTIFIED)


def run_further(seed: int) -> outcomes.Outcome:
    return outcomes.judged(seed, further_case(seed), balls)


def solved_share(trials: Sequence[Trial | outcomes.Outcome]) -> float:
    return sum(trial.outcome in outcomes.SOLVED for trial in trials) / max(len(trials), 1)


def print_outcomes(title: str, trials: list[Trial], kind: Callable[[Trial], str]) -> None:
    print(f"\n| {title} | Problems | Past float64 | Solved, of the rest | Solved, of those past |")
    print("|---|--:|--:|--:|--:|")
    groups = {
        name: [t for t in trials if kind(t) == name] for name in sorted(set(map(kind, trials)))
    }
    for name, group in (groups | {"All": trials}).items():
        inside, past = ([t for t in group if t.representable is side] for side in (True, False))
        print(
            f"| {name} | {len(group):,} | {len(past) / len(group):.1%} "
            f"| {solved_share(inside):.2%} | {f'{solved_share(past):.0%}' if past else '–'} |"
        )


def print_peers(trials: list[Trial]) -> None:
    print("\n| Solver | Problems | Claimed success | True gap ≤ 1e-9 | Claimed, but gap > 1e-3 |")
    print("|---|--:|--:|--:|--:|")
    results = {peer: [t.peers[peer] for t in trials if peer in t.peers] for peer in PEERS}
    ours = [(trial.outcome == "optimal", trial.gap) for trial in trials if trial.peers]
    for name, runs in ({"svmqp": ours} | results).items():
        counts = (
            sum(claimed for claimed, _ in runs),
            sum(gap <= 1e-9 for _, gap in runs),
            sum(claimed and not gap <= 1e-3 for claimed, gap in runs),
        )
        shares = " | ".join(f"{count / max(len(runs), 1):.1%}" for count in counts)
        print(f"| {name} | {len(runs):,} | {shares} |")


if __name__ == "__main__":
    sys.exit(main())
