"""Ways to fit a classifier to features, and the model that results."""
