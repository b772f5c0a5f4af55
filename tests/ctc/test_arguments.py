import numpy as np
import pytest
import torch

from crnn.ctc import cpu, ctc_loss, fallback_reason, linear_ctc_loss, resolve_backend
from crnn.ctc.cpu import binding

TARGETS = {"labels": [1, 2, 3], "input_lengths": [6, 5], "label_lengths": [2, 1]}
LAYER = {"features": torch.ones(6, 2, 3), "weight": torch.ones(4, 3), "bias": torch.ones(4)}


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"logits": torch.ones(6, 4)}, ValueError, r"shape \(T, N, C\), not \(6, 4\)"),
        ({"logits": torch.ones(6, 2, 4).long()}, TypeError, "not torch.int64"),
        ({"logits": np.ones((6, 2, 4))}, TypeError, "not ndarray"),
        ({"logits": torch.ones(2, 6, 4)}, ValueError, "frames are the first dimension"),
        ({"logits": torch.ones(6, 0, 4)}, ValueError, "batch is empty"),
        ({"labels": [1, 2, 4]}, ValueError, "label 0 of sample 1 is 4, but the classes are 0 to 3"),
        ({"labels": [1, -1, 3]}, ValueError, "label 1 of sample 0 is -1"),
        ({"labels": [1, 2, 2**32 + 1]}, ValueError, "is 4294967297"),
        ({"labels": [[1, 2], [0, 1]]}, ValueError, "label 0 of sample 1 is 0, which is the blank"),
        ({"labels": [1, 2]}, ValueError, "add up to 3, but there are 2"),
        ({"labels": [[1], [2]]}, ValueError, r"label_lengths\[0\] is 2, but the padded labels are 1 wide"),
        ({"labels": [[1, 2]]}, ValueError, r"padded to \(2, L\)"),
        ({"labels": torch.ones(3, dtype=torch.bfloat16)}, TypeError, "labels must be integers"),
        ({"input_lengths": [6.0, 5.0]}, TypeError, "input_lengths must be integers"),
        ({"input_lengths": [6, 7]}, ValueError, r"input_lengths\[1\] is 7, but there are only T = 6"),
        ({"label_lengths": [4, -1]}, ValueError, r"label_lengths\[1\] is negative"),
        ({"blank": 4}, ValueError, "blank is 4"),
        ({"blank": -1}, ValueError, "blank is -1"),
        ({"reduction": "average"}, ValueError, "mean, sum, none"),
        ({"backend": "gpu"}, ValueError, "auto, cuda, cpu, portable"),
        ({"backend": "cuda"}, ValueError, "the tensors are on cpu"),
    ],
)
def test_ctc_loss_names_the_mistake(change, error, message):
    with pytest.raises(error, match=message):
        ctc_loss(**{"logits": torch.ones(6, 2, 4)} | TARGETS | change)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"features": torch.ones(6, 3)}, ValueError, r"shape \(T, N, D\)"),
        ({"weight": torch.ones(3, 4)}, ValueError, "D = 3, but weight has D = 4"),
        ({"bias": torch.ones(1)}, ValueError, "C = 4, but bias has C = 1"),
        ({"bias": torch.ones(4, device="meta")}, ValueError, "one device"),
        ({"weight": torch.ones(4, 3).double()}, TypeError, "one type"),
        ({"labels": [1, 2, 4]}, ValueError, "the classes are 0 to 3"),
        ({"tolerance": -0.1}, ValueError, "tolerance"),
        ({"tolerance": float("nan")}, ValueError, "tolerance"),
    ],
)
def test_linear_ctc_loss_names_the_mistake(change, error, message):
    with pytest.raises(error, match=message):
        linear_ctc_loss(**LAYER | TARGETS | change)


def test_auto_takes_the_cpu_kernel(cpu_kernel):
    assert resolve_backend("cpu") == "cpu"
    assert resolve_backend("cpu", "portable") == "portable"


def test_other_devices_take_the_portable_path():
    assert resolve_backend("mps") == "portable"
    assert fallback_reason("mps") == "there is no kernel for mps devices"


@pytest.fixture
def reloading(monkeypatch):
    """Has the CPU kernel looked for afresh."""
    monkeypatch.setattr(cpu, "library", cpu.library.__wrapped__)
    monkeypatch.setattr(cpu, "unavailable_reason", cpu.unavailable_reason.__wrapped__)


def test_an_install_without_a_compiler(reloading, monkeypatch):
    monkeypatch.setattr(binding.importlib.util, "find_spec", lambda *_: None)
    assert resolve_backend("cpu") == "portable"
    # All 4 classes are equally likely. 70 paths of 6 frames spell the first label, and 15 of 5 the second.
    expected = (np.log(4**6 / 70) / 2 + np.log(4**5 / 15)) / 2
    assert linear_ctc_loss(**LAYER | TARGETS).item() == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"install a C\+\+ compiler"):
        resolve_backend("cpu", "cpu")


def test_a_stale_kernel_is_not_called(cpu_kernel, reloading, monkeypatch):
    monkeypatch.setattr(binding, "_INTERFACE_VERSION", 0)
    assert "another version" in fallback_reason("cpu")
