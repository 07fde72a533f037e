"""Another solver's answer, judged against the exact optimum."""

from svmqp.verification.answer_file import AnswerFile, read_answer
from svmqp.verification.grading import verify_answer
from svmqp.verification.judging import verify
from svmqp.verification.verdict import Finding, Verdict

__all__ = ["AnswerFile", "Finding", "Verdict", "read_answer", "verify", "verify_answer"]
