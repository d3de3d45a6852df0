"""The running server's work: one run at a time, and between runs whatever a bank has missed."""

import logging
import time
from collections.abc import Callable, Collection
from typing import NoReturn

from fedenc.common.errors import FedencError, FederationError, InputError
from fedenc.common.protocol import flower
from fedenc.common.protocol.messages import PublishRequest, WithdrawReply, WithdrawRequest
from fedenc.common.protocol.release import Release
from fedenc.server.app import server_app
from fedenc.server.deploy.folder import Consortium
from fedenc.server.deploy.journal import Run
from fedenc.server.deploy.releases import Delivery, owed
from fedenc.server.deploy.runs import close
from fedenc.server.deploy.superlink import SuperLink
from fedenc.server.roster import Roster, Watch
from fedenc.server.rounds import publish

_log = logging.getLogger("fedenc.server")

_TICK_SECONDS = 0.1
_RETRY_SECONDS = 300
_DELIVERY_SECONDS = 600


class Coordinator:
    def __init__(self, consortium: Consortium, link: SuperLink) -> None:
        self._consortium, self._journal, self._link = consortium, consortium.journal, link
        self._context = flower.bare_context(0, link.node.node_id)
        self._roster_text = b""
        self._connected: set[str] | None = None

    def work(self, between_runs: Callable[[], None]) -> NoReturn:
        tried = None
        while True:
            between_runs()
            self.keep_up()
            arrivals = [(seat.bank, seat.arrivals) for seat in self._link.seats.values()]
            news = (
                arrivals,
                self._connected,
                self._roster_text,
                self._consortium.releases.withdrawn(),
                time.time() // _RETRY_SECONDS,
            )
            if run := self._journal.in_progress():
                self._run(run)
            elif news != tried:
                tried = news
                self._deliver(_DELIVERY_SECONDS, self._give_way)
            time.sleep(_TICK_SECONDS)

    def keep_up(self) -> None:
        """Follow the roster's file, and note who is connected."""
        path = self._consortium.roster_path
        if (text := path.read_bytes() if path.is_file() else b"") != self._roster_text:
            self._roster_text = text
            try:
                self._link.admit(self._consortium.cards().values())
            except InputError as error:
                _log.error("The roster stays as it was: %s", error)
        if (connected := {node.name for node in self._link.get_nodes()}) != self._connected:
            for bank in sorted(connected ^ (self._connected or set())):
                _log.info("Bank %r %s.", bank, "connected" if bank in connected else "is gone")
            self._journal.set_connected(connected)
            self._connected = connected

    def _give_way(self, round_name: str, waiting: Collection[str]) -> None:
        self.keep_up()
        if self._journal.in_progress():
            raise FederationError("It gives way to a run, which will send it again.")

    def _run(self, run: Run) -> None:
        _log.info("Run %d, for %s, starts.", run.number, f"{run.period:%Y-%m}")
        failure = None
        try:
            self._release(run)
        except FedencError as error:
            failure = str(error)
        except Exception as error:
            _log.exception("Run %d failed.", run.number)
            failure = f"The server failed with {error!r:.200}. Its log has more."
        finally:
            self._link.forget()
        if failure and self._consortium.releases.standing(f"{run.period:%Y-%m}"):
            # One bank's failure in the last round must not keep the release from the others.
            self._deliver(run.timeout, lambda round_name, waiting: self.keep_up())
        close(self._consortium, run, failure)
        ended = self._journal.run(run.number)
        _log.info("Run %d ended with %s. %s", run.number, ended.release or "no release", ended.message)

    def _release(self, run: Run) -> None:
        plan = next(plan for plan in self._consortium.plans() if plan.version == run.plan)
        banks, watch, made = {bank.name for bank in plan.banks}, self._watcher(run), list[str]()
        done = self._consortium.releases.standing(f"{run.period:%Y-%m}")
        deadline = time.monotonic() + run.wait
        while not done and (absent := banks - (self._connected or set())) and time.monotonic() < deadline:
            watch("", sorted(absent))
            time.sleep(_TICK_SECONDS)
        self._deliver(run.timeout, lambda round_name, waiting: watch("", waiting))
        if done:
            return

        def commit(release: Release) -> None:
            self._consortium.releases[release.name] = release
            made.append(release.name)

        server_app(plan, run.period, commit, run.timeout, watch)(self._link, self._context)
        for bank in banks:
            self._journal.add_receipt(bank, made[0], PublishRequest.round)

    def _watcher(self, run: Run) -> Watch:
        noted = None

        def watch(round_name: str, waiting: Collection[str]) -> None:
            nonlocal noted
            self.keep_up()
            if (round_name, list(waiting)) != noted:
                self._journal.advance(run.number, *(noted := (round_name, list(waiting))))
            if self._journal.run(run.number).cancelled:
                raise FederationError("The run was interrupted.")

        return watch

    def _deliver(self, timeout: float, watch: Watch) -> None:
        try:
            deliveries = owed(self._consortium)
        except InputError as error:
            return _log.error("No release is delivered until this is mended: %s", error)
        for delivery in deliveries:
            if delivery.bank in (self._connected or ()):
                try:
                    self._send(delivery, Roster(self._link, self._context, [delivery.bank], timeout, watch))
                    _log.info("Bank %r took the %s request for %s.", delivery.bank, delivery.request, delivery.release)
                except FedencError as error:
                    _log.warning("Release %s: %s", delivery.release, error)
                finally:
                    self._link.forget()
        return None

    def _send(self, delivery: Delivery, roster: Roster) -> None:
        releases, name = self._consortium.releases, delivery.release
        if delivery.request == PublishRequest.round:
            publish(roster.ask, releases[name])
        else:
            roster.ask(WithdrawRequest(release=name, reason=releases.withdrawn()[name]), WithdrawReply)
        self._journal.add_receipt(delivery.bank, name, delivery.request)
