"""Splitting, training and saving classifiers."""
