"""Output risk, and its combination with input risk."""
