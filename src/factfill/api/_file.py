"""The model file: weights in safetensors, and a JSON description in its metadata."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import safetensors
import safetensors.numpy
import torch

from ..errors import InputError
from ..files import checksum, replacing, under
from ..models import (
    Additive,
    Analogies,
    AnchoredNetwork,
    AnchoredRules,
    AnchoredShape,
    Blend,
    ClaimCalibration,
    Factors,
    GraphStatistics,
    MachineRules,
    Network,
    QueryCalibration,
    Rescal,
    SubgraphScorer,
)
from ..store import Fingerprint, Schema, name_hashes
from ._model import Model

FORMAT = 2
_KEY = "factfill"
_PARTS: dict[str, Any] = {
    "factors": Factors.restore,
    "additive": Additive,
    "rescal": Rescal,
    "analogies": Analogies,
}

Arrays = dict[str, np.ndarray]


def save(model: Model, path: Path) -> None:
    schema, blend, weights = model.schema, model.blend, Arrays()
    for kind, part in model.parts.items():
        own = part.state_dict() if isinstance(part, Network) else part.arrays
        weights |= {f"{kind}/{name}": torch.as_tensor(x).cpu().numpy() for name, x in own.items()}
    if blend:
        weights["entities"] = blend.entities
        weights |= {f"fingerprint/{name}": x for name, x in asdict(blend.fingerprint).items()}
    if model.census:
        weights |= {f"census/{name}": np.asarray(x) for name, x in asdict(model.census).items()}
    weights = {name: np.array(array, order="C") for name, array in weights.items()}
    description = {
        "format": FORMAT,
        "labelled": model.labelled,
        "relations": dict(zip(schema.names, schema.arities, strict=True)),
        "targets": model.targets,
        "parts": {kind: part.settings for kind, part in model.parts.items()},
        "blend": blend and blend.weights,
        "odds": list(map(asdict, model.odds)),
        "summary": model.summary,
    }
    text = json.dumps({**description, "checksum": _checksum(description, weights)})
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(weights, {_KEY: text}))


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file. Nothing in it is executed."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `factfill fit` writes one.")
    try:
        with safetensors.safe_open(path, "np") as file:
            if _KEY not in (file.metadata() or {}):
                raise InputError(f"{path} is a safetensors file, but not a factfill model.")
            description = json.loads(file.metadata()[_KEY])
            if description["format"] > FORMAT:
                raise InputError(
                    f"{path} has model format {description['format']}, from a newer factfill. "
                    f"This one reads up to format {FORMAT}. Upgrade factfill."
                )
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if description.pop("checksum") != _checksum(description, weights):
            raise InputError(f"{path} is damaged: its checksum does not match. Fit it again.")
        if description["format"] == 1:
            _migrate_format_1(description, weights)
        return _build(description, weights)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    except (safetensors.SafetensorError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a factfill model file, or it is truncated or damaged."
        ) from error


def _migrate_format_1(description: dict[str, Any], weights: Arrays) -> None:
    """Format 1 has the entities' names, no checksums of facts, and no census.

    Its odds lack `further`, and the last trait before the constant.
    """
    if "entities" in weights:
        weights["entities"] = name_hashes(pl.Series(json.loads(weights["entities"].tobytes())))
        weights["fingerprint/sample"] = weights.pop("fingerprint")
        weights["fingerprint/checksums"] = np.empty(0, np.int64)
    for odds in description["odds"]:
        if "claim" in odds:
            odds["claim"].insert(-1, 0.0)
            odds["other"].insert(-1, 0.0)
            odds["further"] = odds["claim"]


def _build(description: dict[str, Any], weights: Arrays) -> Model:
    relations, network, parts, blend = description["relations"], None, [], None
    schema = Schema(tuple(relations), tuple(relations.values()))
    with torch.random.fork_rng(devices=[]):
        for kind, settings in description["parts"].items():
            own = under(f"{kind}/", weights)
            if kind in _PARTS:
                parts.append(_PARTS[kind](schema, settings, own))
                continue
            network = _network(schema, kind, settings, description["labelled"]).eval()
            network.load_state_dict({name: torch.from_numpy(array) for name, array in own.items()})
    if parts:
        fingerprint = Fingerprint(**under("fingerprint/", weights))
        blend = Blend(parts, description["blend"], weights["entities"], fingerprint)
    counts: dict[str, Any] = {
        k: x if x.ndim else int(x) for k, x in under("census/", weights).items()
    }
    odds = [
        (QueryCalibration if "claim" in each else ClaimCalibration)(**each)
        for each in description["odds"]
    ]
    return Model(
        network,
        blend,
        tuple(description["targets"]),
        odds,
        description["summary"],
        GraphStatistics(**counts) if counts else None,
    )


def _network(schema: Schema, kind: str, settings: dict[str, Any], labelled: bool) -> Network:
    if kind != "anchored":
        return (MachineRules if labelled else SubgraphScorer)(schema, kind, settings)
    if labelled:
        return AnchoredRules(schema, settings)
    return AnchoredNetwork(schema, AnchoredShape(**settings))


def _checksum(description: dict[str, Any], weights: Arrays) -> int:
    return checksum(weights, json.dumps(description).encode())
