"""Hostile random problems, judged in 1,500-bit arithmetic."""
