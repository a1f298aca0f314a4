"""A `Dag` to Python text, and that text to the output folder."""
