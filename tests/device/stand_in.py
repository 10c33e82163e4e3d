"""A device that is not the CPU, for machines that have no other.

Its tensors compute on the CPU, but as on a card they give no NumPy view, and do not mix with the host's.
Every copy between the two is noted. With STAND_IN_FLOAT64=0 it lacks that type, as Apple's does.
Importing this module changes torch for the whole process.
"""

import os
import traceback

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("card")
torch.card.get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]
torch.card.get_rng_state = lambda device: torch.get_rng_state()
torch.card.set_rng_state = lambda state, device: None
torch.autograd.set_multithreading_enabled(False)

DEVICE = torch.device("card:0")
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
COPYING = {"_to_copy", "copy_"}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}  # these take the host's indices too
copies = []  # the numbers in each, and where it was made


class OnCard(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        if held.dtype in (torch.float64, torch.complex128) and os.environ.get("STAND_IN_FLOAT64") == "0":
            raise TypeError("the card has no float64")
        layout = held.stride(), held.storage_offset()
        with torch.inference_mode(held.is_inference()):
            tensor = cls._make_wrapper_subclass(cls, held.shape, *layout, dtype=held.dtype, device=DEVICE)
        tensor.held = held
        return tensor

    def __repr__(self):
        return f"OnCard({self.held})"

    def tolist(self):
        return self.cpu().tolist()

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _run(operator, *args, **kwargs or {})


def _run(operator, *args, **kwargs):
    name = operator.overloadpacket.__name__
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    hosts = [tensor for tensor in tensors if tensor.is_cpu and tensor.ndim]
    leaving = torch.device(kwargs.get("device") or DEVICE).type == "cpu"
    if hosts and name not in COPYING and not (name in INDEXING and isinstance(args[0], OnCard)):
        raise RuntimeError(f"{name} got tensors on the card and on the host")
    if hosts or (leaving and name in COPYING):
        place = next((each for each in traceback.extract_stack()[::-1] if "pcloud/" in each.filename), None)
        copies.append(((hosts or tensors)[0].numel(), place and f"{place.filename}:{place.lineno}"))
    own, named = tree_map(_on_host, (args, kwargs))
    if name == "_conj":  # a view that is only marked as conjugate would lose its mark here
        return OnCard(own[0].conj_physical())
    result = operator(*own, **named)
    if name == "copy_":
        return args[0]
    if leaving:
        return result
    result = tree_map_only(torch.Tensor, OnCard, result)
    return return_and_correct_aliasing(operator, args, kwargs, result) if tensors else result


def _on_host(value):
    return value.held if isinstance(value, OnCard) else "cpu" if isinstance(value, torch.device) else value


class _Everything(TorchDispatchMode):
    """Also sees the calls that make a tensor on the card out of none."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), COMPOSITE):
            with self:  # inference mode leaves these whole
                return operator._op_dk(COMPOSITE, *args, **kwargs)
        made = torch.device(kwargs.get("device") or "cpu").type == DEVICE.type
        return _run(operator, *args, **kwargs) if made else operator(*args, **kwargs)


torch._C._set_only_lift_cpu_tensors(True)  # torch.tensor then copies where the mode sees it
_Everything().__enter__()
