"""What a bank holds, and what it has spent."""

from typing import Any

from fedenc.client.deploy.folder import BankFolder
from fedenc.client.releases.disagreement import disagreements
from fedenc.common.protocol.plan import fingerprint
from fedenc.common.storage.files import is_locked


def bank_status(bank: BankFolder) -> dict[str, Any]:
    keys, standing = bank.keyring()[0], bank.releases.standing()
    return {
        "bank": keys.name,
        "keys": keys.card.fingerprint,
        "node_running": is_locked(bank.path / "node.lock"),
        "plans": [
            {"version": plan.version, "starts": f"{plan.starts:%Y-%m}", "fingerprint": fingerprint(plan.digest)}
            for plan in bank.plans()
        ],
        "epsilon_spent": bank.spent(),
        "epsilon_cap": bank.config().epsilon_cap,
        "latest_release": standing[-1] if standing else None,
        "in_service": bank.in_service().model_dump(exclude={"changed", "considered"}),
        "warnings": [str(found) for name in standing[-1:] for found in disagreements(bank.releases[name].received)],
    }


def bank_releases(bank: BankFolder) -> list[dict[str, Any]]:
    withdrawn, state = bank.releases.withdrawn(), bank.in_service()
    serving = {state.live: "live", state.candidate: "candidate"}
    held = (joint.received for joint in bank.releases.values())
    summaries = (received.release.summary(received.disclosure.plan.version, withdrawn) for received in held)
    return [{**summary, "in_service": serving.get(summary["release"])} for summary in summaries]
