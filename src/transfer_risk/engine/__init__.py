"""The workflow: fit a plan, take its risks, forecast its accuracy and measure it."""
