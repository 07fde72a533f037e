import time

import pytest
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from svmqp.engine import Clock


def test_the_clock_leaves_out_the_time_in_which_numba_compiles(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(event, "timer", lambda: now[0])
    clock = Clock()
    with global_compiler_lock:
        now[0] += 5
    now[0] += 2
    assert clock.elapsed == pytest.approx(2)
