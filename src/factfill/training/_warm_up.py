"""Compiling kernels, or loading them from their cache, before the clock of a fit starts."""

import numpy as np
import polars as pl
import torch

from ..additive import Context
from ..evaluation import HeldOut
from ..facts import Facts, Schema
from ..models import AnchoredNetwork, AnchoredShape, Channels, NetworkRanker, SubgraphScorer
from ..progress import silence
from ._request import Request


def warm_up(request: Request) -> None:
    """Import what the request needs, and run its kernels on a graph of one fact."""
    ids = np.arange(2, dtype=np.int32)
    pair = Facts(Schema(("r",), (2,)), pl.Series(["a", "b"]), ids[:1], ids)
    if request.kind not in ("additive", "rescal"):
        torch.optim.AdamW([torch.zeros(1)]).step()  # its first use imports much of PyTorch
    if request.kind in ("auto", "additive", "rescal"):
        import sklearn.metrics  # noqa: F401

        next(Context(pair).two_hops(ids, ids, np.zeros((2, 2), np.int32)))
    with torch.random.fork_rng(devices=[]), silence():
        if request.kind in ("spaloc", "nlm"):
            settings = {"depth": 3, "inputs": Channels.of(pair.claims()).patterns}
            scorer = SubgraphScorer(pair.schema, request.kind, settings).to(request.device)
            scorer(pair, pair.claims())[0].sum().backward()
        elif request.kind in ("auto", "anchored"):
            shape = AnchoredShape.pick(
                request.start.settings if request.start else request.settings
            )
            network = AnchoredNetwork(pair.schema, shape).to(request.device)
            HeldOut.prepare(pair, pair).ranks(NetworkRanker(network, pair))
