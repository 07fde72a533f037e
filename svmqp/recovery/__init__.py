"""From a solver's plain arrays to a certified `Solution`."""
