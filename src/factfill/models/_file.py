"""The model file: weights in safetensors, and a JSON description in its metadata."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import safetensors
import safetensors.numpy

from ..engines import Predictor, RankingPredictor, RulePredictor, UniversalPredictor
from ..errors import InputError
from ..files import checksum, replacing, under
from ..inference import (
    Blend,
    ClaimCalibration,
    ClaimScorer,
    DensePart,
    GraphStatistics,
    QueryCalibration,
    QueryScorer,
)
from ..options import command
from ..store import Fingerprint, Schema, name_hashes
from ._registry import find_kind

FORMAT = 2
_KEY = "factfill"

Arrays = dict[str, np.ndarray]


def write_model(path: Path, predictor: Any, summary: dict[str, Any]) -> None:
    """`predictor` is a `RankingPredictor` or a `RulePredictor`."""
    parts, labelled = predictor.parts, isinstance(predictor, RulePredictor)
    groups, blend = {kind: part.arrays for kind, part in parts.items()}, None
    if labelled:
        calibrations = list(predictor.calibrations.values())
    else:
        calibrations = [predictor.network_calibration, predictor.blend_calibration]
        blend, statistics = predictor.blend, predictor.statistics
        groups["fingerprint"] = asdict(blend.fingerprint) if blend else {}
        groups["census"] = asdict(statistics) if statistics else {}
    weights = {f"{group}/{name}": groups[group][name] for group in groups for name in groups[group]}
    weights |= {"entities": blend.entities} if blend else {}
    weights = {name: np.array(array, order="C") for name, array in weights.items()}
    description = {
        "format": FORMAT,
        "labelled": labelled,
        "relations": dict(zip(predictor.schema.names, predictor.schema.arities, strict=True)),
        "targets": predictor.targets,
        "parts": {kind: part.settings for kind, part in parts.items()},
        "blend": blend and blend.weights,
        "odds": [asdict(calibration) for calibration in calibrations if calibration],
        "summary": summary,
    }
    text = json.dumps({**description, "checksum": _checksum(description, weights)})
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(weights, {_KEY: text}))


def is_model_file(path: Path) -> bool:
    """Whether it is meant to be one, though it may be damaged or missing.

    A safetensors file starts with a length in eight bytes, and then JSON. No text starts so.
    """
    if path.suffix.lower() in (".model", ".safetensors"):
        return True
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


def read_model(path: Path) -> tuple[Predictor, dict[str, Any]]:
    """The predictor, and the summary of its training."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}. {command('fit')} makes a model.")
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
        return _predictor(path, description, weights), description["summary"]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    except (safetensors.SafetensorError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a factfill model file, or it is truncated or damaged."
        ) from error


def _migrate_format_1(description: dict[str, Any], weights: Arrays) -> None:
    """Format 1 has the entities' names, but no checksums of facts and no graph statistics.

    Its calibrations lack `further`, and the slope before the constant.
    """
    if "entities" in weights:
        weights["entities"] = name_hashes(pl.Series(json.loads(weights["entities"].tobytes())))
        weights["fingerprint/sample"] = weights.pop("fingerprint")
        weights["fingerprint/checksums"] = np.empty(0, np.int64)
    for slopes in description["odds"]:
        if "claim" in slopes:
            slopes["claim"].insert(-1, 0.0)
            slopes["other"].insert(-1, 0.0)
            slopes["further"] = slopes["claim"]


def _predictor(path: Path, description: dict[str, Any], weights: Arrays) -> Predictor:
    relations, targets = description["relations"], description["targets"]
    schema, parts = Schema(tuple(relations), tuple(relations.values())), []
    for name, settings in description["parts"].items():
        kind = find_kind(name)
        if not (kind and (learner := kind.learner(description["labelled"])) and learner.load):
            raise InputError(
                f"{path} has a model of the kind {name!r}, which is not built in. Install the "
                "package that provides it."
            )
        parts.append(learner.load(name, schema, settings, under(f"{name}/", weights)))
    by_query = "claim" in description["odds"][0]
    calibration: Any = QueryCalibration if by_query else ClaimCalibration
    calibrations = [calibration(**numbers) for numbers in description["odds"]]
    if description["labelled"]:
        return RulePredictor(parts[0], dict(zip(targets, calibrations, strict=True)))
    counts: dict[str, Any] = under("census/", weights)
    counts = {name: array if array.ndim else int(array) for name, array in counts.items()}
    predictor = (RankingPredictor if relations else UniversalPredictor)(
        tuple(targets),
        description["summary"]["missing_share"],
        GraphStatistics(**counts) if counts else None,
        scorer=QueryScorer if by_query else ClaimScorer,
    )
    if not isinstance(parts[0], DensePart):
        predictor = replace(predictor, network=parts.pop(0), network_calibration=calibrations[0])
    if parts:
        fingerprint = Fingerprint(**under("fingerprint/", weights))
        blend = Blend(parts, description["blend"], weights["entities"], fingerprint)
        predictor = replace(predictor, blend=blend, blend_calibration=calibrations[-1])
    return predictor


def _checksum(description: dict[str, Any], weights: Arrays) -> int:
    return checksum(weights, json.dumps(description).encode())
