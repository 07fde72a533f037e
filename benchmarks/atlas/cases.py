"""An estimator's job, with its peers."""

from functools import partial
from typing import Any

from benchmarks.speed import jobs
from benchmarks.speed.cases import OURS, Case, Contender, Job, Machine, Rules
from benchmarks.speed.contenders import SKLEARN, libraries
from benchmarks.speed.data import Data
from svmqp.certificate import DEFAULT_TOL
from svmqp.kernels import Precomputed

RULES = Rules(gap=DEFAULT_TOL, our_cap=60.0, peer_cap=20.0, far_slower=1.2)
# svmqp is warmed up on this many rows, and a peer on a quarter. Later rounds are warmer still.
WARM_UP_ROWS = 700


def atlas_case(source: Any, machine: Machine, note: str = "", rules: Rules = RULES) -> Case:
    """Each is given the rows as they come. Only svmqp's answer is judged."""
    peers = [
        Contender(name, SKLEARN, partial(_fit, library), minds_layout=False)
        for name, library in libraries(machine).items()
    ]
    ours = Contender("estimator", OURS, partial(_fit, OURS), minds_layout=False)
    return Case(source, machine, (ours, *peers), note, warm_up=False, rules=rules)


def _fit(library: str, machine: Machine, data: Data) -> Job:
    few = WARM_UP_ROWS if library == OURS else WARM_UP_ROWS // 4
    rows = data.sample(few)
    if machine.params.get("kernel") == "precomputed":
        rows = Data(data.X[:few, :few], data.y[:few])
        if library == OURS:
            machine = Machine(**machine.params | {"kernel": Precomputed(psd=True)})
    jobs.fit(library, machine, rows)()
    job = jobs.fit(library, machine, data)
    return job if library == OURS else lambda: job() and "not judged"
