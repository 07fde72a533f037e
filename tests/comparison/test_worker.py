import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import pytest

from svmqp.comparison.worker import OverrunError, Worker
from svmqp.errors import BackendError


def pid(worker):
    return worker.call(lambda allow: os.getpid())


def assert_gone(process):
    if os.name == "posix":
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_one_process_serves_until_it_crashes_or_overruns(capfd):
    with Worker() as worker:
        first = pid(worker)
        assert worker.call(lambda allow: os.write(1, b"chatter")) == 7
        with pytest.raises(BackendError, match="ZeroDivisionError"):
            worker.call(lambda allow: 1 / 0)
        with pytest.raises(BackendError, match="cannot be sent"):
            worker.call(partial(print, threading.Lock()))
        assert pid(worker) == first != os.getpid()

        with pytest.raises(BackendError, match=r"crashed \(exit code 7"):
            worker.call(lambda allow: os._exit(7))
        second = pid(worker)

        def deaf(allow):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            allow(0.05)
            time.sleep(600)

        with pytest.raises(OverrunError):
            worker.call(deaf)
        assert_gone(second)
    assert capfd.readouterr().out == ""


def test_compare_runs_inside_a_pool(tmp_path):
    script = """
import multiprocessing, svmqp

def compared(C):
    svm = svmqp.SoftMargin([0, 1, 3, 5], [-1, -1, 1, 1], C)
    rows = svmqp.compare(svm, solvers=["CLARABEL"], forms=["primal"]).rows
    return [row.status for row in rows], multiprocessing.current_process().daemon

if __name__ == "__main__":
    with multiprocessing.Pool(1) as pool:
        assert pool.map(compared, [10]) == [(["optimal"], True)]
"""
    (tmp_path / "pooled.py").write_text(script)
    subprocess.run([sys.executable, tmp_path / "pooled.py"], check=True, timeout=300)
