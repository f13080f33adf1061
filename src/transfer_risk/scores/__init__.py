"""Other transferability scores, to compare transfer risk with."""
