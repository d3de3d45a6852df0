"""The consortium's side: interval intersection, inverse-variance weighting and the release."""

from fedenc.server.published import Joint, combine, combine_tables

__all__ = ["Joint", "combine", "combine_tables"]
