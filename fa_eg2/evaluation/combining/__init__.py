"""Making one transcript out of several systems'."""
