"""The baseline for speed: a plain PyTorch network that passes messages over the whole graph."""

import torch
from torch import Tensor, nn

from factfill.store import EncodedQueries, Facts


class WholeGraphNetwork(nn.Module):
    """NBFNet's scheme at the size of ULTRA's entity network: products as messages, summed."""

    def __init__(self, slots: int, depth: int = 6, width: int = 64) -> None:
        super().__init__()
        self.query = nn.Embedding(slots, width)
        self.relation = nn.Parameter(torch.randn(depth, slots, 1, width))
        self.updates = nn.ModuleList(
            nn.Sequential(nn.Linear(2 * width, width), nn.LayerNorm(width), nn.ReLU())
            for _ in range(depth)
        )
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, facts: Facts, queries: EncodedQueries) -> Tensor:
        """Logits of shape [queries, entities]."""
        pairs = torch.tensor(facts.arguments).long().view(-1, 2)
        source, target = pairs.flatten(), pairs.flip(1).flatten()
        kind = (2 * torch.tensor(facts.relation).long()[:, None] + torch.arange(2)).flatten()
        slot, query = torch.tensor(queries.slot).long(), torch.arange(len(queries.slot))
        anchor = torch.tensor(queries.arguments).long()[query, 1 - slot % 2]

        start = torch.zeros(len(facts.entities), len(slot), self.query.embedding_dim)
        state = start = start.index_put((anchor, query), self.query(slot))
        for relation, update in zip(self.relation, self.updates, strict=True):
            messages = state.index_select(0, source) * relation.index_select(0, kind)
            state = state + update(torch.cat([state, start.index_add(0, target, messages)], dim=2))
        return self.head(state).squeeze(2).T
