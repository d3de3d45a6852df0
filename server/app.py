"""The Flower ServerApp."""

from collections.abc import Callable
from datetime import date

from fedenc.common.protocol import flower
from fedenc.common.protocol.plan import Plan
from fedenc.common.protocol.release import Release
from fedenc.server.roster import Roster, Watch
from fedenc.server.rounds import run_rounds


def server_app(
    plan: Plan,
    period: date,
    commit: Callable[[Release], None],
    timeout: float = 600,
    watch: Watch = lambda round_name, waiting: None,
) -> flower.ServerApp:
    """An app that makes one period's release. `timeout` is the seconds that a round may take."""
    app = flower.ServerApp()

    @app.main()
    def main(grid: flower.Grid, context: flower.Context) -> None:
        roster = Roster(grid, context, [bank.name for bank in plan.banks], timeout, watch)
        run_rounds(roster.ask, plan, period, commit)

    return app
