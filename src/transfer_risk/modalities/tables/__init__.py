"""Tables: rows of numbers, categories, dates and free text, with gaps."""
