"""Seeds for independent random streams."""

import numpy as np


def mix_seeds(*numbers: int) -> int:
    """One seed from several, such that neighbouring inputs give unrelated streams."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])
