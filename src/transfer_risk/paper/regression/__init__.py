"""Transfer between linear regressions, in closed form."""
