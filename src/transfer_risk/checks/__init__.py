"""What is wrong with the data, and what can be promised of a model."""
