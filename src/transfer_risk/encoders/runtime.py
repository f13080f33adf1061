"""Resolve `auto` to a device and a precision."""

from dataclasses import dataclass

import torch

from transfer_risk.errors import InputError
from transfer_risk.settings import FeatureSettings


@dataclass(frozen=True)
class Runtime:
    device: str
    precision: str

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    def autocast(self) -> torch.autocast:
        kind = torch.device(self.device).type
        return torch.autocast(kind, torch.bfloat16, enabled=self.precision == "bf16")


def _devices() -> list[str]:
    """Return the devices of this machine, the preferred one first."""
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    apple = ["mps"] if torch.backends.mps.is_available() else []
    return [*(["cuda"] if gpus else []), *gpus, *apple, "cpu"]


def _has_fast_bf16(device: str) -> bool:
    if device.startswith("cuda"):
        return torch.cuda.get_device_capability(device)[0] >= 8
    capabilities = torch.cpu.get_capabilities()
    return device == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def resolve_runtime(settings: FeatureSettings) -> Runtime:
    """Choose bf16 only where the hardware has it, since emulating it is slower than fp32."""
    devices = _devices()
    device = devices[0] if settings.device == "auto" else settings.device
    if device not in devices:
        raise InputError(
            f"This machine has no device {device}. Set features.device or --device to one of: "
            f"auto, {', '.join(devices)}."
        )
    if settings.precision == "auto":
        return Runtime(device, "bf16" if _has_fast_bf16(device) else "fp32")
    return Runtime(device, settings.precision)
