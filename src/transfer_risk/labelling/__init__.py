"""Labelling by a person: sheets to fill in, and a local page with the model in the loop."""
