"""The atlas covers what it claims to, and its summary counts what was measured."""

import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.atlas.__main__ import main
from benchmarks.atlas.jobs import draw
from benchmarks.atlas.report import summary
from benchmarks.shapes.groups import NoCliff
from benchmarks.speed.results import Entry, Result


def test_the_jobs_span_every_axis():
    sources = [draw(seed)[0] for seed in range(400)]
    for axis, least, most in (("rows", 110, 80_000), ("features", 2, 80_000), ("classes", 0, 150)):
        values = [getattr(source, axis) for source in sources]
        assert min(values) <= least < most <= max(values)


@pytest.mark.parametrize("seed", [1, 2, 3, 16, 24])
def test_a_seed_gives_the_same_rows_of_the_stated_shape(seed):
    source = draw(seed)[0]
    first, again = (source.load(Path(), 200) for _ in range(2))
    assert first.X.shape == (200, source.features)
    assert len(np.unique(first.y)) == source.classes
    assert not (first.X != again.X).sum()


def test_an_answer_that_is_not_certified_counts_as_slow():
    def result(ours, gap, peer):
        mine = Entry("estimator", "svmqp", times=[ours], gap=gap)
        return Result("job", [mine, Entry("intelex", "scikit-learn", times=[peer])])

    text = summary([result(1, 0, 8), result(1e-3, 0, 4e-4), result(1, 1e-3, 18.75)])
    assert "3 jobs, of which 2 are certified" in text
    assert "Geometric mean 1.00×; 33% at 1× or better; 1 under 0.5×" in text


@pytest.mark.skipif(sys.platform != "linux", reason="The benchmark reads /proc.")
def test_a_trial_run(tmp_path, capsys):
    main(
        [
            str(tmp_path),
            "--first",
            "19",
            "--count",
            "2",
            "--repeats",
            "1",
            "--picture",
            str(tmp_path / "a.png"),
        ]
    )
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "1 jobs, of which 1 are certified; 1 more had no file" in capsys.readouterr().out


@pytest.mark.parametrize(("last", "verdict"), [(30, "met"), (33, "short")])
def test_a_cliff_is_a_step_of_more_than_twice_the_expected_growth(last, verdict):
    results = [Result("", [Entry("", "svmqp", times=[time], gap=0)]) for time in (1, 4, last)]
    (outcome,) = NoCliff([10, 20, 40], 2).outcomes(results)
    assert outcome.verdict == verdict
