"""The thresholds of alerts and gates. Shares and rates are from 0 to 1."""

from pydantic import Field

from fedenc.common.documents import Document


class Limits(Document):
    noun = "config's limits"

    significance: float = Field(0.01, gt=0, le=1)
    """The chance that a whole comparison raises an alert, or fails a gate, on noise alone."""
    move: float = Field(0.05, ge=0)
    move_rows: float = Field(100, ge=0)
    share_fall: float = Field(0.3, ge=0, le=1)
    new_per_hour: float = Field(100, ge=0)
    psi: float = Field(0.1, ge=0)
    missing: float = Field(0.05, ge=0, le=1)
    decisions: float = Field(0.05, ge=0, le=1)
    auc_fall: float = Field(0.002, ge=0)
    ks_fall: float = Field(0.005, ge=0)
    declines_rise: float = Field(0.02, ge=0)
    approvals_fall: float = Field(0.05, ge=0)
    sandbox_rows: float = Field(200, ge=1)
    sandbox_days: float = Field(14, ge=0)
