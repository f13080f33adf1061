"""Resolve `auto` to a device and a precision."""

import os
import platform
from dataclasses import dataclass
from typing import TYPE_CHECKING

from transfer_risk.core.errors import InputError
from transfer_risk.core.jobs import ray_address
from transfer_risk.core.settings import FeatureSettings
from transfer_risk.core.storage import fingerprint

if TYPE_CHECKING:  # torch takes seconds to load, and cached features do not need it
    import torch


@dataclass(frozen=True)
class Runtime:
    device: str
    precision: str

    @property
    def dtype(self) -> "torch.dtype":
        import torch

        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    def autocast(self) -> "torch.autocast":
        import torch

        if self.device.startswith("cuda"):  # TF32 would make fp32 differ from the CPU's
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        kind = torch.device(self.device).type
        return torch.autocast(kind, torch.bfloat16, enabled=self.precision == "bf16")


def cpu_has(*flags: str) -> bool:
    """Whether the processor has any of these instruction sets, as far as this torch can tell."""
    import torch

    if hasattr(torch.cpu, "get_capabilities"):
        return any(map(torch.cpu.get_capabilities().get, flags))
    return "avx2" in flags and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def _devices() -> list[str]:
    """Return the devices of this machine, the preferred one first."""
    import torch

    # The count alone can be above zero where the driver is too old to use.
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = [f"cuda:{number}" for number in range(count)]
    apple = ["mps"] if torch.backends.mps.is_available() else []
    return [*(["cuda"] if gpus else []), *gpus, *apple, "cpu"]


def _has_fast_bf16(device: str) -> bool:
    import torch

    if device.startswith("cuda"):
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device == "cpu" and cpu_has("avx512_bf16", "amx_bf16")


def runtime_key(settings: FeatureSettings) -> str:
    """Return a cache key for what these settings last resolved to on this machine."""
    machine = platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return "runtime/" + fingerprint(machine, settings.device, settings.precision)


def resolve_runtime(settings: FeatureSettings) -> Runtime:
    """Choose bf16 only where the hardware has it, since emulating it is slower than fp32."""
    devices = _devices()
    device = devices[0] if settings.device == "auto" else settings.device
    if ray_address() and device.startswith("cuda:"):  # Ray shows each job one GPU of its choice
        raise InputError(f"Ray chooses the GPUs itself. Set the device to cuda, not {device}.")
    if device not in devices:
        raise InputError(
            f"This machine has no device {device}. Set features.device or --device to one of: "
            f"auto, {', '.join(devices)}."
        )
    if settings.precision == "auto":
        return Runtime(device, "bf16" if _has_fast_bf16(device) else "fp32")
    return Runtime(device, settings.precision)
