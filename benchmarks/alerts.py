"""How often routine monthly refreshes of generated loans raise an alert or fail a gate."""

import tempfile
from collections import Counter
from datetime import date
from itertools import pairwise
from pathlib import Path

from folders import Folders

from fedenc.client.monitoring.sandbox import compare
from fedenc.client.monitoring.watching import monitor
from fedenc.simulations import Scenario, generate_banks

SETTINGS = {
    "expanding": {},
    "one-year window": {"window_days": 365},
    "expanding, with a parent": {"parents": {"city": [{"pattern": ".$"}]}},
}
MONTHS = [date(2024, month, 1) for month in range(2, 13)]


def refreshes(seed, scale, months=MONTHS, rows=(60_000, 6_000), **settings):
    """For each bank and month, what fired: between releases, in the month's rows, or among the gates."""
    scenario = Scenario(banks=3, rows=rows)
    loans = {name.replace(" ", ""): table for name, table in generate_banks(scenario, seed).items()}
    with tempfile.TemporaryDirectory() as root:
        config = {"loan_date": "date", "scale": scale, "segments": ["industry"]}
        folders = Folders(Path(root), loans, config, columns=list(scenario.categories), label_delay_days=0, **settings)
        folders.write(loans)
        names = [folders.release(month) for month in months]
        for bank, folder in folders.banks.items():
            for old, new in pairwise(names):
                loans[bank][loans[bank]["date"].dt.strftime("%Y-%m") == new[:7]].to_parquet(
                    recent := Path(root, "r.parquet")
                )
                alerts = [
                    *monitor(folder, None, new, old, 1)["alerts"],
                    *monitor(folder, recent, new, None, 1)["alerts"],
                ]
                gates = compare(folder, new, old, recent)["gates"]
                yield {
                    f"{bank} {kind}"
                    for kind in [*(a["kind"] for a in alerts), *(g["gate"] for g in gates if g["passed"] is False)]
                }


if __name__ == "__main__":
    for name, settings in SETTINGS.items():
        for scale in ("log_odds", "rate"):
            fired = [kinds for seed in range(2, 5) for kinds in refreshes(seed, scale, **settings)]
            causes = Counter(kind for kinds in fired for kind in kinds)
            print(f"{name}, {scale}: {sum(map(bool, fired))} of {len(fired)}", dict(causes), flush=True)
