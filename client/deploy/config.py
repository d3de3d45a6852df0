"""A bank's config: how its own file maps onto the plan. It never leaves the bank."""

from collections.abc import Sequence
from datetime import date
from typing import Literal, Self

from pydantic import Field, model_validator

from fedenc.client.deploy.limits import Limits
from fedenc.common.documents import Document, Texts, toml_line
from fedenc.common.errors import InputError, listed
from fedenc.common.protocol.plan import Name
from fedenc.common.tables.categories import category_name
from fedenc.common.tables.chunks import Dialect
from fedenc.common.tables.headers import header_key
from fedenc.common.tables.targets import DEFAULT_WORDS, GOOD_WORDS


class BankConfig(Document):
    noun = "config"

    file: str = Field(min_length=1)
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    loan_id: Name | None = None
    label: Name = "default"
    default_values: Texts = ()
    good_values: Texts = ()
    open_values: Texts = ()
    loan_date: Name | None = None
    disbursed_date: Name | None = None
    event_date: Name | None = None
    outcome_date: Name | None = None
    extract_date: date | Name | None = Field(None, union_mode="left_to_right")
    date_format: str | None = None
    goods_kept: float = Field(1.0, ge=0.001, le=1)
    mostly_defaults: bool = False
    epsilon_cap: float | None = Field(None, ge=0)
    scale: Literal["rate", "log_odds"] = "rate"
    numeric: tuple[Name, ...] = ()
    segments: tuple[Name, ...] = ()
    decline_share: float = Field(0.2, gt=0, lt=1)
    limits: dict[str, float] = {}  # noqa: RUF012
    auto_promote: bool = False
    webhook: str | None = None
    webhook_format: Literal["json", "slack", "wecom"] | None = None
    redis_url: str | None = None
    redis_prefix: Name | None = None
    redis_keep: tuple[str, ...] = ()
    redis_plaintext: bool = False
    columns: dict[Name, Name] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _values_have_one_meaning(self) -> Self:
        if bool(self.default_values) != bool(self.good_values):
            raise ValueError("default_values and good_values go together: give both, so that no value is guessed at")
        if not self.loan_date and (self.disbursed_date or self.event_date or self.outcome_date or self.extract_date):
            raise ValueError("the other dates need loan_date: name the column with each loan's own date")
        defaults, goods, still_open = self.outcomes
        if both := sorted(defaults & goods | (defaults | goods) & still_open):
            raise ValueError(f"the label {listed(both)} has two meanings: list it once")
        Limits.of(self.limits)
        return self

    @property
    def dialect(self) -> Dialect:
        return Dialect(self.encoding, self.decimal)

    @property
    def thresholds(self) -> Limits:
        return Limits.of(self.limits)

    @property
    def outcomes(self) -> tuple[set[str], set[str], set[str]]:
        """The names of the labels that mean a default, a good loan, and an outcome that is still open."""
        lists = (self.default_values or DEFAULT_WORDS, self.good_values or GOOD_WORDS, self.open_values)
        defaults, goods, still_open = (set(map(category_name, values)) for values in lists)
        return defaults, goods, still_open

    def own_names(self, columns: Sequence[str]) -> dict[str, str]:
        """The bank's name for each of the plan's columns."""
        mapped = {header_key(column): own for column, own in self.columns.items()}
        names = {column: self.columns.get(column) or mapped.get(header_key(column), column) for column in columns}
        roles = {self.label: "the label"}
        for own, role in [
            (self.loan_id, "the loan ID"),
            (self.loan_date, "the date"),
            *((own, f"the plan's {c!r}") for c, own in names.items()),
        ]:
            if own and roles.setdefault(own, role) != role:
                raise InputError(f"column {own!r} is both {roles[own]} and {role}. Give each its own, in the config.")
        return names

    def text(self) -> str:
        heading = "# The plan's columns that your file calls something else, as the plan's name = yours.\n[columns]\n"
        return f"{self.commented(_EXPLAINED)}\n{heading}" + "".join(f"{toml_line(*c)}\n" for c in self.columns.items())


_EXPLAINED: dict[str, tuple[object, str]] = {
    "file": ("loans.csv", "Your loans: CSV, Parquet, Excel or a .sql query. Write / in the path."),
    "encoding": ("utf-8", "Of CSV files, such as gbk, cp1252 or utf-16."),
    "decimal": (",", "The decimal mark in CSV files, if a number such as 1,234 could be read in two ways."),
    "loan_id": ("loan_no", "The column that identifies a loan, the same way in every extract."),
    "label": ("default", "The column with each loan's outcome."),
    "default_values": (["Charged Off"], "Labels that mean a default, if they are not 1, true or yes."),
    "good_values": (["Paid in Full"], "Labels that mean no default, if they are not 0, false or no."),
    "open_values": (["Current", ""], "Labels of loans whose outcome is not known yet. They are left out."),
    "loan_date": ("applied_on", "The column with each loan's date. A plan that goes by dates needs it."),
    "disbursed_date": ("paid_out_on", "Only for checking that the dates are in order."),
    "event_date": ("went_bad_on", "When a loan went bad, or blank. A plan with bad_within_months needs it."),
    "outcome_date": ("closed_on", "When each label was known, if that can be later than the plan's delay."),
    "extract_date": ("as_of", "The day up to which the file records outcomes, or the column that has it."),
    "date_format": ("%d/%m/%Y", "For dates that could be read in two ways."),
    "goods_kept": (0.1, "If the file has every default but a random share of the good loans: that share."),
    "mostly_defaults": (True, "Set this if more than half of the loans in the file really did default."),
    "epsilon_cap": (100, "The most epsilon to spend, over all periods. A run that would pass it is refused."),
    "scale": ("log_odds", "What your model takes. With rate, its scores move with each release's base rate."),
    "numeric": (["income"], "Columns of amounts, for the models of `compare` and `evaluate`."),
    "segments": (["channel"], "Columns in whose every value approvals must hold up, for a release to be promoted."),
    "decline_share": (0.2, "The share of applicants that the sandbox's cutoff declines."),
    "limits": ({"psi": 0.1}, "Thresholds of alerts and gates that are to differ from the defaults."),
    "auto_promote": (True, "Have the node put each new release in service, if it passes the gates."),
    "webhook": ("https://alerts.example/hook", "Where `monitor` sends alerts. They name categories."),
    "webhook_format": ("slack", "json, slack or wecom, if the URL's host does not tell."),
    "redis_url": ("redis://127.0.0.1:6379/0", "Where to publish the tables in service."),
    "redis_prefix": ("fedenc:north", "Of its keys. Without it, fedenc: and the bank's name."),
    "redis_keep": (["2027-03_5f1c09ab"], "Other releases that must stay in Redis, for requests that pin them."),
    "redis_plaintext": (True, "Allow redis:// without TLS to another machine."),
}
