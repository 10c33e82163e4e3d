import torch

from pcloud.nn.rows import CHUNK, by_rows


def test_chunks_of_rows_give_the_result_of_the_whole():
    left, right = torch.randn(2, 3 * CHUNK * torch.get_num_threads() + 5, 4)
    sizes = []

    def product(one, other):
        sizes.append(len(one))
        return one * other

    with torch.no_grad():
        assert torch.equal(by_rows(product, left, right), left * right)
    assert len(sizes) == 4
