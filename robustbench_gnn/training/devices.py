"""The device that a user names, and how a model runs on it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from robustbench_gnn.core.errors import InputError, unknown


def checked_device(name: str, here: bool = True) -> str:
    """Return a device's usual spelling. With `here`, check that it works in this process."""
    try:
        device = torch.device(name.strip().lower())
    except RuntimeError:
        mistake = unknown("device", name, ["cpu", "cuda"])
        raise InputError(f"{mistake} A second card is cuda:1, and so on.") from None
    if device.type == "cpu":
        return "cpu"
    try:
        if here:
            torch.ones(1, dtype=torch.float64).to(device).cpu()
    except Exception as error:  # Each backend has errors of its own.
        raise InputError(
            f"torch {torch.__version__} cannot use {device} here ({str(error).splitlines()[0]}). "
            "Leave out the device to run on the CPU."
        ) from error
    return str(device)


@contextmanager
def without_cudnn() -> Iterator[None]:
    """cuDNN's recurrent layers have no gradient in eval mode, where attacks need one."""
    before, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = before
