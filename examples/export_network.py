"""Export a shipped scene network, and run the saved program on a scene of another size."""

import io

import numpy as np
import torch

import pcloud

model = pcloud.load("lidarhd")
random = np.random.default_rng(0)
first, second, third = (
    model.pyramid(random.uniform(0, [side, side, 3], (8 * side**2, 3))) for side in (20, 25, 40)
)

sizes = torch.export.AdditionalInputs()  # whatever differs between these may vary
sizes.add((first,))
sizes.add((second,))
file = io.BytesIO()  # or a path
torch.export.save(torch.export.export(model.network, (first,), dynamic_shapes=sizes), file)

program = torch.export.load(file).module()  # this needs pcloud's operators, which loading a model registers
with torch.no_grad():
    logits = program(third)
    print(f"{len(logits)} points, as eager:", torch.allclose(logits, model.network(third), atol=1e-4))
