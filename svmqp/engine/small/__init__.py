"""Small problems, alone or by the thousand, in one compiled loop."""
