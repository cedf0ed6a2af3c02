"""PyTorch modules whose weights live on ps-node, and the optimizer that trains them.

>>> users = psnode.torch.Embedding(ps.table("users", dim=16, optimizer=psnode.Adagrad(lr=0.05)))
>>> model = torch.nn.Sequential(users, torch.nn.Linear(16, 1))
>>> optimizer = psnode.torch.Optimizer(model, torch.optim.Adam(model.parameters()))
"""

from psnode.torch._dense import Dense
from psnode.torch._embeddings import Embedding, EmbeddingBag, EmbeddingCollection
from psnode.torch._optimizer import Optimizer

__all__ = ["Dense", "Embedding", "EmbeddingBag", "EmbeddingCollection", "Optimizer"]
