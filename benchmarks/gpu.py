"""On a CUDA card: k-MIP against FlashAttention in half precision, and a rollout step with its graph."""

from collections.abc import Callable

import torch
from particles import network_of, scene
from timing import arguments, race
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad, scaled_dot_product_attention

from pcloud import ops
from pcloud.dynamics.geometry.features import State
from pcloud.dynamics.model.integrator import roll

WIDTH, TOP_K = 10, 10


def main() -> None:
    parser = arguments(__doc__, rounds=9)
    parser.add_argument("--points", type=int, default=100_000)
    parser.add_argument("--particles", type=int, default=32768)
    parser.add_argument("--device", type=torch.device, default="cuda")
    options = parser.parse_args()
    device = options.device
    if device.type == "cuda":
        print(torch.cuda.get_device_name(device))

    def finished(call: Callable[[], object]) -> Callable[[], object]:
        return lambda: (call(), torch.get_device_module(device).synchronize(device))

    parts = torch.randn(3, 1, 1, options.points, WIDTH, device=device)
    halves = pad(parts, (0, -WIDTH % 8)).half()  # FlashAttention takes widths in steps of 8
    with torch.inference_mode(), sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        rivals = {
            "k-MIP, float32": finished(lambda: ops.kmip_attention(*parts, TOP_K)),
            "FlashAttention": finished(lambda: scaled_dot_product_attention(*halves, scale=WIDTH**-0.5)),
        }
        race(f"{options.points:,} points on {device}", rivals, "FlashAttention", options.rounds)

    def step(place: torch.device | str) -> Callable[[], object]:
        network = network_of("grf").to(place)
        state = State(*(part.to(place) for part in scene(options.particles)[:3]))
        return finished(lambda: next(roll(network, state, [state.history[:, -1]])))

    with torch.inference_mode():
        steps = {f"on {device}": step(device), "the CPU": step("cpu")}
        race(f"A rollout step, {options.particles:,} particles", steps, "the CPU", options.rounds)


if __name__ == "__main__":
    main()
