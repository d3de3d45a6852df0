"""Changing the release in service: promote, roll back and freeze."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from fedenc.client.deploy.folder import BankFolder
from fedenc.client.monitoring.sandbox import compare
from fedenc.client.releases.in_service import Change, InService, service_path
from fedenc.client.releases.stored import withdrawal
from fedenc.client.serving.redis_publisher import Publisher
from fedenc.common.errors import FedencError, InputError, StorageError
from fedenc.common.storage.database import now
from fedenc.common.storage.files import locked, write_files

_log = logging.getLogger("fedenc.node")


class GatesFailed(InputError):
    def __init__(self, comparison: dict[str, Any]) -> None:
        failed = (f"{gate['gate']} ({gate['detail']})" for gate in comparison["gates"] if gate["passed"] is False)
        super().__init__(f"Release {comparison['release']} is not promoted. It fails on {'; '.join(failed)}.")
        self.comparison = comparison


def promote(
    bank: BankFolder, release: str | None, path: Path | None = None, share: float = 1, force: str | None = None
) -> tuple[InService, dict[str, Any] | None]:
    """Also gives the comparison, if there was one. `force` is the reason for going without the gates."""
    before = bank.in_service()
    name = bank.releases.choose(release or before.candidate)
    _require_open(bank, before, name)
    if name == before.live:
        publish_if_set(bank)
        return before, None
    if share < 1 and not before.live:
        raise InputError("No release is in service to take the rest of the requests. Leave out --share.")
    # Reading it shows that it is whole.
    bank.releases[name]
    comparison = compare(bank, name, None, path) if before.live and not force else None
    if comparison and not comparison["passed"]:
        raise GatesFailed(comparison)
    with _changing(bank) as state:
        if state.changed != before.changed:
            raise InputError("What is in service changed while the gates ran. Promote again.")
        if publisher := Publisher.of(bank):
            publisher.stage([name])
        note = f"forced: {force}" if force else "passed the gates" if comparison else "the first"
        if share < 1:
            return _commit(
                bank, state, "roll out", name, f"{share:.0%}; {note}", candidate=name, share=share
            ), comparison
        earlier = tuple(filter(None, (state.live, *state.earlier)))
        return _commit(
            bank, state, "promote", name, note, live=name, earlier=earlier, candidate=None, share=0
        ), comparison


def roll_back(bank: BankFolder) -> InService:
    """End a rollout, or else return to the last release before this one that is not withdrawn. A freeze allows it."""
    with _changing(bank) as state:
        if state.candidate:
            return _commit(bank, state, "roll back", state.live, f"from {state.candidate}", candidate=None, share=0)
        withdrawn = bank.releases.withdrawn()
        if not (earlier := [name for name in state.earlier if name not in withdrawn and name != state.live]):
            raise InputError("No earlier release that still stands has been in service. Promote one by name.")
        bank.releases[earlier[0]]
        return _commit(bank, state, "roll back", earlier[0], f"from {state.live}", live=earlier[0], earlier=earlier[1:])


def freeze(bank: BankFolder, reason: str | None) -> InService:
    """None lifts it."""
    with _changing(bank) as state:
        return _commit(bank, state, "unfreeze" if reason is None else "freeze", state.live, reason or "", frozen=reason)


def publish_if_set(bank: BankFolder) -> Publisher | None:
    with _changing(bank) as state:
        if publisher := Publisher.of(bank):
            state.release_for(None)
            publisher.switch(state)
        return publisher


def promote_new_release(bank: BankFolder) -> None:
    """If the bank has set `auto_promote`, give the latest release one try at the gates."""
    state, standing = bank.in_service(), bank.releases.standing()
    waiting = state.frozen is not None or state.candidate
    if waiting or not standing or standing[-1] == state.considered or not bank.config().auto_promote:
        return
    name = standing[-1]
    # One that the bank has rolled back, or is trying out, is the bank's to decide on.
    if name[:7] >= (state.live or "")[:7] and not any(change.release == name for change in state.log):
        try:
            promote(bank, name)
            _log.info("Promoted release %s.", name)
        except GatesFailed as failure:
            _log.warning("%s", failure)
            with _changing(bank) as state:
                _commit(bank, state, "refuse", name, str(failure))
    with _changing(bank) as state:
        _save(bank, state.model_copy(update={"considered": name}))


def keep_promoting(bank: BankFolder) -> NoReturn:
    pause = 1
    while True:
        time.sleep(pause)
        try:
            promote_new_release(bank)
            pause = 1
        except FedencError as error:
            _log.error("auto_promote will try again: %s", error)
            pause = 300
        except Exception:
            _log.exception("auto_promote failed, and will try again.")
            pause = 300


def _require_open(bank: BankFolder, state: InService, name: str) -> None:
    if state.frozen is not None:
        raise InputError(f"Promotions are frozen: {state.frozen!r}. Lift that with `fedenc client unfreeze`.")
    if notice := withdrawal(bank.releases, name):
        raise InputError(notice)


@contextmanager
def _changing(bank: BankFolder) -> Iterator[InService]:
    with locked(bank.path / "service.lock", "Another command is changing what is in service. Try again.", wait=30):
        yield bank.in_service()


def _save(bank: BankFolder, state: InService) -> None:
    write_files({service_path(bank.path): state.model_dump_json(indent=1)})


def _commit(
    bank: BankFolder, state: InService, action: str, release: str | None, note: str, **changes: Any
) -> InService:
    """The folder is the record, and Redis follows it."""
    changes["log"] = (*state.log, Change(time=now(), action=action, release=release, note=note))
    changed = InService(**{**dict(state), **changes, "changed": max(time.time_ns() // 1000, state.changed + 1)})
    _save(bank, changed)
    if (changed.live, changed.candidate, changed.share) != (state.live, state.candidate, state.share):
        try:
            if publisher := Publisher.of(bank):
                publisher.switch(changed)
        except FedencError as error:
            raise StorageError(
                f"The change is made here, and {changed.live} is in service, but Redis is as it was. {error} "
                "Then run `fedenc client publish`."
            ) from None
    return changed
