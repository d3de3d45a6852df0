"""Several banks on one machine."""

from fedenc.simulations.federation import federate
from fedenc.simulations.generated import Scenario, generate_banks
from fedenc.simulations.run import FederatedRun

__all__ = ["FederatedRun", "Scenario", "federate", "generate_banks"]
