"""Another solver's answer, judged against the exact optimum.

`verifiers` holds the three entry points. The `readers` turn a file or a model into a `Claim` on
each machine, `judging` measures that against the `optimum`, and `diagnosis` explains a failure.
Where no dual QP is stated, the optimum comes from `primal`, `derived` or `multinomial`.
"""

from svmqp.verification.readers.answer_file import AnswerFile, read_answer
from svmqp.verification.verdict import Finding, Verdict
from svmqp.verification.verifiers import verify, verify_answer, verify_model

__all__ = [
    "AnswerFile",
    "Finding",
    "Verdict",
    "read_answer",
    "verify",
    "verify_answer",
    "verify_model",
]
