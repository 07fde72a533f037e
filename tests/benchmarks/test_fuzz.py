"""A slice of the fuzzing campaign."""

import pytest

from benchmarks.fuzz.parsers import PARSERS, outcome


@pytest.mark.filterwarnings("ignore::svmqp.NotOptimalWarning")
@pytest.mark.parametrize("parser", PARSERS)
def test_a_damaged_file_is_read_rightly_or_refused(parser, tmp_path):
    assert {outcome(parser, seed, tmp_path) for seed in range(120)} == {"read", "refused"}
