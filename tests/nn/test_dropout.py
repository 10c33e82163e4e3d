import pytest
import torch

from pcloud.nn.dropout import Dropout


def test_every_channel_is_dropped_at_the_rate_and_keeps_its_mean():
    dropout, ones = Dropout(0.25), torch.ones(20_001, 8)
    out = dropout(ones)
    assert out.unique().tolist() == pytest.approx([0, 4 / 3])
    torch.testing.assert_close(out.mean(0), ones[0], rtol=0, atol=0.02)
    assert dropout.eval()(ones).equal(ones)
