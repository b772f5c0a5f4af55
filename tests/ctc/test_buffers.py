import multiprocessing
import sys

import pytest
import torch

from crnn.ctc import buffers, ctc_loss


def large(rows=2000, dtype=torch.float32):
    return buffers.empty(torch.empty(0, dtype=dtype), (rows, 2000), (1, rows))


def test_a_freed_buffer_is_reused_for_a_similar_size():
    address = large().data_ptr()
    again = large(1900, torch.bfloat16)
    assert (again.data_ptr(), again.dtype, again.stride()) == (address, torch.bfloat16, (1, 1900))


def test_a_buffer_is_not_reused_while_any_view_of_it_lives():
    view = large().fill_(1).detach()[5].numpy()
    large().fill_(2)
    assert (view == 1).all()


def test_a_larger_request_gets_new_memory():
    large()
    assert large(8000).fill_(1).untyped_storage().nbytes() == 8000 * 2000 * 4


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_has_its_own_copy():
    values = large().fill_(1).numpy()
    child = multiprocessing.get_context("fork").Process(target=values.fill, args=(2,))
    child.start()
    child.join()
    assert child.exitcode == 0
    assert (values == 1).all()


def test_gradients_accumulate_and_survive_later_steps(random_batch):
    logits, *targets = random_batch(20, 8, 7000, 4)
    ctc_loss(logits, *targets).backward()
    first = logits.grad.clone()
    for _ in range(2):
        ctc_loss(logits, *targets).backward()
    torch.testing.assert_close(logits.grad, 3 * first)
