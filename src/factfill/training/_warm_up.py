"""Compiling kernels, or loading them from their cache, before the clock of a fit starts."""

import numpy as np
import polars as pl
import torch

from ..additive import Context
from ..evaluation import HeldOut, entity_kinds
from ..kernels import find_rows, number_rows
from ..models import AnchoredNetwork, AnchoredShape, Channels, NetworkRanker, SubgraphScorer
from ..progress import silence
from ..store import Facts, Schema
from ._latent import worth_blending
from ._request import FitRequest


def warm_up(request: FitRequest, labelled: bool) -> None:
    """Import what the request needs, and run its kernels on a graph of one fact."""
    ids = np.arange(2, dtype=np.int32)
    pair = Facts(Schema(("r",), (2,)), pl.Series(["a", "b"]), ids[:1], ids)
    kinds = {request.kind}
    if labelled:
        entity_kinds(pair)
        find_rows(number_rows(ids[None])[0], ids[None])
    if request.kind == "auto":
        further = ["spaloc"] if labelled else ["additive"] * worth_blending(request)
        kinds = {"anchored", *further}
    if kinds & {"additive", "rescal"}:
        import sklearn.metrics  # noqa: F401

        next(Context(pair).two_hops(ids, ids, np.zeros((2, 2), np.int32)))
    with torch.random.fork_rng(devices=[]), silence():
        for kind in kinds & {"spaloc", "nlm"}:
            settings = {"depth": 3, "inputs": Channels.of(pair.claims()).patterns}
            scorer = SubgraphScorer(pair.schema, kind, settings).to(request.device)
            scorer(pair, pair.claims())[0].sum().backward()
        if "anchored" in kinds:
            shape = AnchoredShape.pick(
                request.start.settings if request.start else request.settings
            )
            network = AnchoredNetwork(pair.schema, shape).to(request.device)
            HeldOut.prepare(pair, pair).ranks(NetworkRanker(network, pair))
