"""Estimate the risk of transfer learning before paying for it."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, which keeps torch out
# of the commands that do not need it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
