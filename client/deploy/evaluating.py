"""What a past release would have been worth to the bank, and the report that says so."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fedenc.client.deploy.folder import BankFolder
from fedenc.client.deploy.samples import split_at
from fedenc.client.releases.joint import joint_encoder, planned_encoder
from fedenc.client.validation.downstream import SETTINGS, Downstream
from fedenc.client.validation.uplift import Uplift
from fedenc.common.pages.render import render
from fedenc.common.protocol.plan import Settings, fingerprint
from fedenc.common.statistics.metrics import auc_and_ks, row_by_row
from fedenc.common.statistics.resampling import RESAMPLES
from fedenc.common.tables.opening import file_digest
from fedenc.common.tables.reading import file_of


def evaluate_release(bank: BankFolder, release: str, path: Path | None, numeric: Sequence[str]) -> dict[str, Any]:
    """Every figure, as plain JSON values."""
    joint = bank.releases[name := bank.releases.choose(release)]
    plan, cutoff = joint.received.disclosure.plan, joint.received.release.as_of
    split = split_at(bank, joint, path, numeric)
    split.earlier.require_both_classes(f"The loans before {cutoff}")
    split.later.require_both_classes(f"The loans from {cutoff} on")
    encoders = {"alone": planned_encoder(plan), "joint": joint_encoder(joint.received.evidence)}
    fitted = {
        side: Downstream.fit(encoder.set_params(columns=plan.columns), split.earlier)
        for side, encoder in encoders.items()
    }
    later, labels = split.later.table, split.later.labels
    coverage = fitted["joint"].encoder.coverage(later)
    columns = (coverage[["own", "others", "unseen"]] / later.rows).rename_axis("column")
    for side, model in fitted.items():
        columns[f"auc_{side}"] = [auc_and_ks(values, row_by_row(labels))[0] for values in model.encoder.encode(later)]
    return {
        "release": name,
        "cutoff": cutoff.isoformat(),
        "training": split.earlier.counts(),
        "later": split.later.counts(),
        "uplift": Uplift.of({side: model.predict(split.later) for side, model in fitted.items()}, labels).records(),
        "columns": columns.round(6).reset_index().to_dict("records"),
        "notices": split.notices,
        "settings": {
            "fedenc": version("fedenc"),
            "release_checksum": joint.received.release.checksum.hex(),
            "plan_fingerprint": fingerprint(plan.digest),
            **plan.model_dump(mode="json", include=set(Settings.model_fields), exclude_defaults=True),
            "epsilon": plan.epsilon,
            "numeric": list(numeric),
            "encodings": "log odds ratios, cross-fitted in 5 folds",
            **SETTINGS,
            "resamples": RESAMPLES,
        },
        "digests": {str(file): file_digest(file_of(file)) for file in (bank.loans_path, path) if file},
    }


def evaluation_report(evaluation: dict[str, Any]) -> str:
    return render("fedenc.client.deploy", "evaluation.html", **evaluation)
