"""The versions behind a result."""

from importlib.metadata import version

_PACKAGES = ("transfer-risk", "torch", "torchvision", "timm", "pot", "numpy", "pillow", "dvc")


def versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}
