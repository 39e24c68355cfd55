"""The model file: weights in safetensors, and a JSON description in its metadata."""

import json
import os
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..errors import InputError
from ..facts import Schema
from ..files import replacing
from ..models import (
    AnchoredNetwork,
    AnchoredRules,
    AnchoredShape,
    MachineRules,
    Network,
    SubgraphScorer,
)
from ..training import ClaimOdds
from ._model import Model

FORMAT = 1
_KEY = "factfill"


def save(model: Model, path: Path) -> None:
    schema = model.network.schema
    weights = {name: value.cpu().contiguous() for name, value in model.network.state_dict().items()}
    description = {
        "format": FORMAT,
        "model": model.network.kind,
        "labelled": model.labelled,
        "relations": dict(zip(schema.names, schema.arities, strict=True)),
        "targets": model.targets,
        "settings": model.network.settings,
        "odds": list(map(asdict, model.odds)),
        "summary": model.summary,
    }
    text = json.dumps({**description, "checksum": _checksum(description, weights)})
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(weights, {_KEY: text}))


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file. Nothing in it is executed."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `factfill fit` writes one.")
    try:
        with safetensors.safe_open(path, "pt") as file:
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
        return _build(description, weights)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    except (safetensors.SafetensorError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a factfill model file, or it is truncated or damaged."
        ) from error


def _build(description: dict[str, Any], weights: dict[str, Tensor]) -> Model:
    relations = description["relations"]
    schema = Schema(tuple(relations), tuple(relations.values()))
    kind, settings = description["model"], description["settings"]
    network: Network
    with torch.random.fork_rng(devices=[]):
        if kind != "anchored":
            network = (MachineRules if description["labelled"] else SubgraphScorer)(
                schema, kind, settings
            )
        elif description["labelled"]:
            network = AnchoredRules(schema, settings)
        else:
            network = AnchoredNetwork(schema, AnchoredShape(**settings))
    network.load_state_dict(weights)
    odds = [ClaimOdds(**each) for each in description["odds"]]
    return Model(network.eval(), tuple(description["targets"]), odds, description["summary"])


def _checksum(description: dict[str, Any], weights: dict[str, Tensor]) -> int:
    checksum = zlib.crc32(json.dumps(description).encode())
    for name in sorted(weights):
        checksum = zlib.crc32(weights[name].numpy().tobytes(), checksum)
    return checksum
