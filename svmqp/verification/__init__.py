"""Another solver's answer, judged against the exact optimum.

Arrays (judging), a JSON answer (grading) or a trained model (models) become a `Claim` on each
machine. `judge` measures it against the optimum, and `diagnose` explains a failure.
"""

from svmqp.verification.answer_file import AnswerFile, read_answer
from svmqp.verification.grading import verify_answer
from svmqp.verification.judging import verify
from svmqp.verification.models import verify_model
from svmqp.verification.verdict import Finding, Verdict

__all__ = [
    "AnswerFile",
    "Finding",
    "Verdict",
    "read_answer",
    "verify",
    "verify_answer",
    "verify_model",
]
