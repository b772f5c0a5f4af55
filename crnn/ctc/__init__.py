"""A CTC loss for large alphabets, with CUDA, CPU and portable back ends.

Shape letters, here and in the kernels: T frames, N samples, C classes, D features, L label length.
"""

from .api import ctc_loss, linear_ctc_loss
from .backends import fallback_reason, resolve_backend

__all__ = ["ctc_loss", "fallback_reason", "linear_ctc_loss", "resolve_backend"]
