"""The kinds of attention. A new one is a line in `ATTENTIONS`, or an entry point in "pcloud.attentions"."""

from pcloud.nn.attention.base import Attention, DenseAttention
from pcloud.registry import Registry

ATTENTIONS: Registry[type[Attention]] = Registry(
    {
        "softmax": "pcloud.nn.attention.softmax:SoftmaxAttention",
        "offset": "pcloud.nn.attention.offset:OffsetAttention",
        "relu": "pcloud.nn.attention.linear:ReluAttention",
        "favor": "pcloud.nn.attention.linear:FavorAttention",
        "kmip": "pcloud.nn.attention.kmip:KmipAttention",
        "grf": "pcloud.nn.attention.grf:ReluGrfAttention",
        "grf-favor": "pcloud.nn.attention.grf:FavorGrfAttention",
        "window": "pcloud.nn.attention.window:WindowAttention",
        "sgformer": "pcloud.nn.attention.sgformer:SgformerAttention",
        "bigbird": "pcloud.nn.attention.bigbird:BigBirdAttention",
    },
    "pcloud.attentions",
)

__all__ = ["ATTENTIONS", "Attention", "DenseAttention"]
