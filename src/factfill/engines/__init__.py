"""Predictors, and the engines that they become on a graph: one pair with labels, one without."""

from ._choosing_evidence import with_helpful_evidence
from ._interface import Answers, Engine, Predictor
from ._predictors import RankingPredictor, RulePredictor, without_labelled
from ._sharding import RunShards, sharding
from ._universal import UniversalPredictor
