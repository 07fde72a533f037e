"""Named jobs of other shapes, the largest jobs, and sweeps along each axis."""
