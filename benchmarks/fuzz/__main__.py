"""python -m benchmarks.fuzz [--first 0] [--count 5000] [--parsers NAME ...]

Each file gets 5 s of CPU time, and the process 4 GiB of address space. It needs Linux.
"""

import argparse
import resource
import signal
import traceback
import warnings
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.fuzz.parsers import PARSERS, outcome
from svmqp import NotOptimalWarning

SECONDS, BYTES = 5, 2**32


class Overdue(BaseException):
    """No parser's `except Exception` can take it for damage."""


def _interrupt(*_: Any) -> None:
    raise Overdue


def main() -> int:
    options = argparse.ArgumentParser(usage=__doc__)
    options.add_argument("--first", type=int, default=0)
    options.add_argument("--count", type=int, default=5000)
    options.add_argument("--parsers", nargs="+", choices=PARSERS, default=PARSERS)
    given, failures = options.parse_args(), 0
    resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
    signal.signal(signal.SIGPROF, _interrupt)
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", NotOptimalWarning)
    with TemporaryDirectory() as folder:
        for name in given.parsers:
            PARSERS[name].samples()
            counts: Counter[str] = Counter()
            for seed in range(given.first, given.first + given.count):
                signal.setitimer(signal.ITIMER_PROF, SECONDS)
                try:
                    counts[outcome(name, seed, Path(folder))] += 1
                except (Exception, Overdue) as error:
                    place = traceback.extract_tb(error.__traceback__)[-1]
                    print(
                        f"{name}, seed {seed}: {place.name}:{place.lineno}: {error!r:.150}",
                        flush=True,
                    )
                    counts["failed"] += 1
                signal.setitimer(signal.ITIMER_PROF, 0)
            print(f"{name}: {dict(sorted(counts.items()))}", flush=True)
            failures += counts["failed"]
    return int(failures > 0)


if __name__ == "__main__":
    raise SystemExit(main())
