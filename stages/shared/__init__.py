"""What every stage needs: the params and the layout of the outputs."""

import os

# POT would otherwise import torch in stages that have no use for it.
os.environ.setdefault("POT_BACKEND_DISABLE_PYTORCH", "1")
