from collections import Counter
from itertools import count, islice

import torch

from crnn.training.input.batches import Batch
from crnn.training.input.echo import echoed


def fresh_from(first):
    for number in count(first):
        images = torch.sin(torch.arange(48) / 4 + number).expand(2, 1, 32, 48).half()
        yield [Batch(images, torch.tensor([48, 48]), torch.tensor([number]), *[torch.zeros(0)] * 3)]


def steps(first, length):
    return [batch for (batch,) in islice(echoed(fresh_from, first, 3, torch.device("cpu")), length)]


def test_each_batch_comes_back_later_a_little_changed_and_resuming_is_exact():
    batches = steps(0, 1300)
    numbers = [int(batch.labels) for batch in batches]
    assert numbers[::3] == list(range(434)) and {Counter(numbers)[each] for each in range(200, 230)} == {3}
    first, *repeats = (batch.images.float() for batch in batches if batch.labels == 210)
    assert all(0.005 < (each - first).abs().mean() < 0.4 for each in repeats)
    for start in (1, 500, 1201):
        pairs = zip(steps(start, 9), batches[start:], strict=False)
        assert all(torch.equal(resumed.images, whole.images) for resumed, whole in pairs)


def test_an_epoch_still_passes_over_every_line(cli, small_run, tmp_path, stored):
    assert cli("train", *small_run, "train.epochs=0.04", "data.echo=3", f"output={tmp_path}").status == 0
    fresh_steps = 0.04 * 800 / 16
    assert stored(tmp_path)["training"]["position"]["step"] == 3 * fresh_steps
