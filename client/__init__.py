"""A bank's side: encoders, the Flower node, and what the bank does with a release."""

from fedenc.client.encoders.credit_encoder import CreditTargetEncoder
from fedenc.client.encoders.evidence import Evidence
from fedenc.client.encoders.explanation import Explanation
from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.labels import bad_within
from fedenc.client.releases.stored import load_encoder, load_history
from fedenc.client.validation.over_time import validate_over_time
from fedenc.client.validation.tuning import tune_over_time

__all__ = [
    "CreditTargetEncoder",
    "Evidence",
    "Explanation",
    "TargetEncoder",
    "bad_within",
    "load_encoder",
    "load_history",
    "tune_over_time",
    "validate_over_time",
]
