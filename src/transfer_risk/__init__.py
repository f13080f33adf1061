"""The best classifier from a few labels and several sources, with a forecast of its accuracy."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, which keeps torch out
# of the commands that do not need it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
