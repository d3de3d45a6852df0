"""The operator's files: where the server listens, and which banks are enrolled."""

import ipaddress
import re
from datetime import date

from pydantic import Field, field_validator

from fedenc.common.documents import Document
from fedenc.common.protocol.card import Card
from fedenc.common.protocol.plan import MOST_BANKS, Settings

_LOOPBACK = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "::1": "::1"}


class ServerConfig(Document):
    noun = "server's config"

    hosts: tuple[str, ...] = Field(min_length=1)
    """In the certificate. Banks connect to the first."""
    port: int = Field(ge=1, lt=2**16)
    listen: str | None = None
    """The local address. Without it, loopback if all hosts are, and otherwise every interface."""
    listen_port: int | None = Field(None, ge=1, lt=2**16)
    """If a firewall forwards `port` to another."""

    @field_validator("hosts")
    @classmethod
    def _are_hosts(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        for host in hosts:
            try:
                ipaddress.ip_address(host)
            except ValueError:
                if not re.fullmatch(r"(?:[A-Za-z0-9_-]{1,63}\.)*[A-Za-z0-9_-]{1,63}", host):
                    raise ValueError(
                        f"the host is {host!r}: give a name such as consortium.example or an IP address, with no "
                        "https:// and no port"
                    ) from None
        return hosts

    @property
    def address(self) -> str:
        return f"[{self.hosts[0]}]:{self.port}" if ":" in self.hosts[0] else f"{self.hosts[0]}:{self.port}"

    @property
    def socket_address(self) -> tuple[str, int]:
        everywhere = "::" if any(":" in host for host in self.hosts) else "0.0.0.0"
        default = _LOOPBACK[self.hosts[0]] if _LOOPBACK.keys() >= set(self.hosts) else everywhere
        return self.listen or default, self.listen_port or self.port


class Enrolled(Document):
    noun = "roster"

    banks: tuple[Card, ...] = Field((), max_length=MOST_BANKS)


def draft_text(settings: Settings) -> str:
    heading = "# The draft. `fedenc server plan` issues it, with the roster, for the banks to approve."
    return f"{heading}\n\n{settings.commented(_EXPLAINED)}"


_EXPLAINED: dict[str, tuple[object, str]] = {
    "columns": (None, "The columns to encode. Each bank maps its own names onto these."),
    "public": (["naics"], "Columns whose released category names the server may see."),
    "widths": ({"zip": 5}, "Code widths, to restore lost leading zeros."),
    "patterns": ({"zip": "[0-9]{5}"}, "What a column's codes must look like. `client check` counts those that do not."),
    "missing_codes": ({"naics": ["0"]}, "Values that stand for a missing one."),
    "definitions": ({"city": "where the business trades"}, "What a column holds. A change draws its figures anew."),
    "neutral_missing": (["naics"], "Columns in which a blank gets the base rate, whatever such loans did."),
    "parents": ({"naics": [4, 3, 2], "city": ["state"]}, "What a column's rare categories are smoothed toward."),
    "crosses": ({"trade_by_state": ["state", "trade"]}, "Columns made of others. List the name in columns too."),
    "row_means": (None, "What every bank counts as a row."),
    "default_means": (None, "What every bank counts as a default."),
    "min_banks": (None, "The banks that must hold a category for it to be released."),
    "min_rows": (None, "The rows that they must hold together."),
    "epsilon": (None, "Label noise per column. Smaller is more private."),
    "label_delay_days": (365, "Makes releases go by dates: a label counts this long after its loan's date."),
    "bad_within_months": (12, "Likewise, and banks make their labels from event dates."),
    "window_days": (1095, "Only labels that became known in this many days count. Without it, all do."),
    "calendar": (None, "One release per period: monthly, quarterly or yearly."),
    "starts": (date(2030, 1, 1), "A day in the first period. Without it, the first period that is still open."),
    "ends": (date(2030, 12, 31), "A day in the last period. Without it, the plan does not end."),
}
