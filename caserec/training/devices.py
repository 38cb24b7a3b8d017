"""Where training runs, and at what precision."""

import warnings

import numpy as np
import torch
from torch import Tensor

from caserec.errors import CaserecError

CPU = torch.device("cpu")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def compute_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively. Weights and inference stay in float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def resident(array: np.ndarray, device: torch.device) -> Tensor:
    """An array for steps to read. On the CPU it is the same memory, so a mapped file stays mapped."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        tensor = torch.from_numpy(array)
    try:
        return tensor.to(device)
    except torch.OutOfMemoryError as error:
        raise CaserecError(
            "The log does not fit in the GPU's free memory, where an impression takes about 30 bytes. "
            'Train on fewer days, or on the CPU with CUDA_VISIBLE_DEVICES="".'
        ) from error
