"""The learners of the stack. Each has a file, and a line in `table.py`."""
