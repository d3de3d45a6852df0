"""How well the banks agree, by column, over the releases."""

from typing import Any

import numpy as np

from fedenc.common.pages.render import render
from fedenc.common.statistics.agreement import Status
from fedenc.server.deploy.folder import Consortium


def agreement(consortium: Consortium) -> list[dict[str, Any]]:
    """The rates are shares of the categories that had enough voters, or None if none did."""
    withdrawn, records = consortium.releases.withdrawn(), []
    for name, release in consortium.releases.items():
        for column, released in release.columns.items():
            counts = {status.name.lower(): np.count_nonzero(released.status == status) for status in Status}
            voted = int(len(released.token) - counts.pop("sparse"))
            rates = {status: round(count / voted, 6) if voted else None for status, count in counts.items()}
            sizes = {"categories": len(released.token), "voted": voted}
            records.append({"column": column, "release": name, "withdrawn": name in withdrawn, **sizes, **rates})
    return sorted(records, key=lambda record: record["column"])


def agreement_page(records: list[dict[str, Any]]) -> str:
    return render("fedenc.server.deploy", "agreement.html", records=records)
