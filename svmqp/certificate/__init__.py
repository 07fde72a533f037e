"""Judging an answer from the data alone."""

from svmqp.certificate.dual import ZERO_ROUNDINGS
from svmqp.certificate.duality import TOL_SHARE, Assessment, aimed_share, assess, certify, refined
from svmqp.certificate.offsets import best_offsets, kkt_offsets, offset_intervals
from svmqp.certificate.record import DEFAULT_TOL, Certificate, relative_gap
from svmqp.certificate.scores import Scores, score, with_precise_rows

__all__ = [
    "DEFAULT_TOL",
    "TOL_SHARE",
    "ZERO_ROUNDINGS",
    "Assessment",
    "Certificate",
    "Scores",
    "aimed_share",
    "assess",
    "best_offsets",
    "certify",
    "kkt_offsets",
    "offset_intervals",
    "refined",
    "relative_gap",
    "score",
    "with_precise_rows",
]
