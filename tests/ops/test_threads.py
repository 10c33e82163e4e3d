import threading
from contextlib import nullcontext

import pytest
import torch

from pcloud.ops.kernels.threads import thread_count, thread_map, torch_threads


@pytest.fixture(autouse=True, params=[nullcontext, torch_threads], ids=["pool", "torch's"])
def two_threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    with request.param():
        yield
    torch.set_num_threads(before)


def test_two_threads_share_the_work_and_results_keep_their_order():
    together = threading.Barrier(2, timeout=30)

    def square(number):
        together.wait()
        return number**2

    assert thread_map(square, range(6)) == [0, 1, 4, 9, 16, 25]


def test_work_within_work_stays_on_its_thread():
    assert thread_map(lambda _: (thread_count(), thread_map(str, [1, 2])), range(4)) == [(1, ["1", "2"])] * 4
    assert thread_count() == 2


@pytest.mark.parametrize("kind", [ValueError, KeyboardInterrupt])
def test_the_first_error_reaches_the_caller(kind):
    def fail(number):
        if number >= 3:
            raise kind(number)

    with pytest.raises(kind, match="3"):
        thread_map(fail, range(50))
    assert thread_count() == 2
