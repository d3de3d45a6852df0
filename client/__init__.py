"""A bank's side: encoders, the Flower node, and what the bank does with a release."""

from fedenc.client.encoders.evidence import Evidence
from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.releases.stored import load_encoder

__all__ = ["Evidence", "TargetEncoder", "load_encoder"]
