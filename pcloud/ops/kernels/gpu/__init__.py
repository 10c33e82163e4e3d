"""Triton kernels. They are imported on first use, because only torch's CUDA builds bring Triton."""

import os
import shutil
import warnings
from functools import cache
from importlib.util import find_spec

from torch import Tensor

SWITCH = "PCLOUD_TRITON"


def serves(tensor: Tensor) -> bool:
    """Whether these kernels can run where `tensor` is, and are not switched off."""
    return tensor.is_cuda and os.environ.get(SWITCH, "").lower() not in ("0", "false", "off") and _works()


@cache
def _works() -> bool:
    """Triton builds its driver with a C compiler and Python's headers, which a slim container lacks."""
    if find_spec("triton") is None:
        return False
    try:
        if not any(map(shutil.which, [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"])):
            raise RuntimeError("there is no C compiler")
        from triton.runtime import driver

        driver.active.get_current_target()
    except Exception as error:  # of whatever kind the compiler's failure takes
        warnings.warn(
            f"Triton cannot run ({error}), so plain torch is used; {SWITCH}=0 chooses that", stacklevel=2
        )
        return False
    return True
