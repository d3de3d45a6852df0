from datetime import date

import pytest
from deploying import NAMES

from fedenc.client.node.app import client_app
from fedenc.client.node.session import Node
from fedenc.server.app import server_app
from fedenc.simulations.grid import InProcessGrid


@pytest.fixture
def release(deployment):
    """Runs a period between the banks' folders, without the network."""

    def run(day=None):
        plan, made = deployment.consortium.plans()[-1], []
        grid = InProcessGrid({name: client_app(Node(deployment.bank(name))) for name in NAMES})
        grid.serve(server_app(plan, plan.period_of(day or date.today()), made.append))
        return made[0]

    return run
