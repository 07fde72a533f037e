"""Another solver's answer, judged against the exact optimum."""

from svmqp.verification.judging import verify
from svmqp.verification.verdict import Finding, Verdict

__all__ = ["Finding", "Verdict", "verify"]
