"""Time the estimators at their defaults on seeded jobs; print the spread and the worst ten."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from benchmarks.atlas.cases import atlas_case
from benchmarks.atlas.jobs import draw
from benchmarks.atlas.report import picture, summary, table
from benchmarks.speed.timing import measure


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.atlas", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="holds news20; a job whose file is missing is skipped")
    add("--first", type=int, default=0, metavar="SEED", help="seeds below 1,000 are for tuning")
    add("--count", type=int, default=100, metavar="N", help="how many seeds")
    add("--match", default="", metavar="TEXT", help="only the jobs with this in their name")
    add("--repeats", type=int, default=2, metavar="N", help="rounds of timing (default 2)")
    add("--rows", type=int, metavar="N", help="a trial run, on at most N rows of each job")
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    add("--picture", type=Path, metavar="PNG", help="also draw every job here")
    options, results = parser.parse_args(arguments), []
    for seed in range(options.first, options.first + options.count):
        case = atlas_case(*draw(seed), note=f"seed {seed}")
        if options.match.lower() in case.name.lower():
            results.append(measure(case, options.folder, options.repeats, options.rows))
            print(table(results[-1:]).splitlines()[-1], file=sys.stderr)
            if options.json:
                options.json.write_text(json.dumps([asdict(result) for result in results]))
    print(summary(results))
    if options.picture:
        picture(results, options.picture)


if __name__ == "__main__":
    main()
