"""The versions behind a result."""

from importlib.metadata import distributions

_PACKAGES = ("transfer-risk", "torch", "torchvision", "timm", "pot", "numpy", "pillow", "dvc")


def versions() -> dict[str, str]:
    """The light install lacks some of them."""
    return {package: one.version for package in _PACKAGES for one in distributions(name=package)}
