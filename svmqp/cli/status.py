"""The exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    SUCCESS = 0
    NOT_OPTIMAL = 1
    ERROR = 2
    INCONCLUSIVE = 3
    #: EX_SOFTWARE in sysexits.h.
    FAULT = 70
    #: 128 plus the signal's number, as a shell reports them.
    INTERRUPTED = 130
    BROKEN_PIPE = 141

    @classmethod
    def of(cls, outcome: str) -> "Status":
        """For a verdict's outcome, or a solution's status."""
        return {"optimal": cls.SUCCESS, "inconclusive": cls.INCONCLUSIVE}.get(
            outcome, cls.NOT_OPTIMAL
        )
