"""Speed, as ratios from one run. `make bench` runs it."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
