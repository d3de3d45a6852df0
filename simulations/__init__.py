"""Several banks on one machine."""

from fedenc.simulations.federation import FederatedRun, federate
from fedenc.simulations.generated import Scenario, generate_banks

__all__ = ["FederatedRun", "Scenario", "federate", "generate_banks"]
