"""PyTorch modules whose weights live on ps-node, and the optimizer that trains them.

>>> users = psnode.torch.Embedding(ps.table("users", dim=16, optimizer=psnode.Adagrad(lr=0.05)))
>>> model = torch.nn.Sequential(users, torch.nn.Linear(16, 1))
>>> optimizer = psnode.torch.Optimizer(model, torch.optim.Adam(model.parameters()))

What works on `torch.nn.Embedding` gives the same numbers here, or raises a `psnode.Error` that says
what to do instead.
"""

from psnode.torch import _integration
from psnode.torch._dense import Dense
from psnode.torch._embeddings import Embedding, EmbeddingBag, EmbeddingCollection
from psnode.torch._integration import local_parameters
from psnode.torch._jobs import load, save
from psnode.torch._marks import without_marks
from psnode.torch._optimizer import Optimizer
from psnode.torch._to_local import to_local
from psnode.torch._torchrec import EmbeddingBagCollection

__all__ = [
    "Dense",
    "Embedding",
    "EmbeddingBag",
    "EmbeddingBagCollection",
    "EmbeddingCollection",
    "Optimizer",
    "load",
    "local_parameters",
    "save",
    "to_local",
    "without_marks",
]

_integration.install()
