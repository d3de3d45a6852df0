from datetime import date

import pytest

from fedenc.common.errors import InputError
from fedenc.common.protocol.handshake import Identity
from fedenc.common.protocol.plan import Plan, Settings, read_settings

ROSTER = [Identity(name).member.model_dump() for name in "abc"]
PLAN = {"columns": ["naics", "city"], "banks": ROSTER}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epsilom": 1}, "unknown key 'epsilom'. Did you mean 'epsilon'"),
        ({"colour": 1}, "unknown key 'colour'"),
        ({"banks": [{**ROSTER[0], "path": "/loans"}]}, "unknown key 'banks.0.path'"),
        ({"epsilon": 0}, "'epsilon' is 0. .*0.01"),
        ({"min_banks": 1}, "'min_banks' is 1"),
        ({"columns": []}, "'columns' is"),
        ({"columns": ["city", "city"]}, "'city' is listed more than once"),
        ({"public": ["zip"]}, "public names 'zip'"),
        ({"banks": ROSTER[:2]}, "roster has 2 bank.* min_banks is 3"),
        ({"banks": [*ROSTER, {**ROSTER[0], "name": "d"}]}, "key .* is listed more than once"),
    ],
)
def test_a_bad_plan_is_refused_with_the_key_at_fault(change, message):
    with pytest.raises(InputError, match=message):
        Plan.of(PLAN | change)


def test_the_digest_follows_content_not_layout():
    changes = [{}, {"epsilon": 3}, {"public": ["naics"]}, {"default_means": "90 days late"}, {"widths": {"naics": 6}}]
    assert len({Plan.of(PLAN | change).digest for change in changes}) == len(changes)
    assert Plan.of({"epsilon": 2, **PLAN}).digest == Plan.of(PLAN).digest


def test_a_plans_digest_survives_its_file_and_settings_that_it_does_not_use(tmp_path):
    plan = Plan.of(PLAN | {"widths": {"naics": 6}, "definitions": {"city": 'a "town"\nor 城市'}, "ends": "2030-01-01"})
    (tmp_path / "plan.toml").write_text(plan.to_toml(), "utf-8")

    class LaterPlan(Plan):
        novelty: int = 0

    assert LaterPlan.read(tmp_path / "plan.toml").digest == plan.digest


def test_a_plan_saved_on_windows_is_read(tmp_path):
    (tmp_path / "plan.toml").write_bytes('\ufeffcolumns = ["城市"]\r\nepsilon = 1\r\n'.encode())
    assert read_settings(tmp_path / "plan.toml") == {"columns": ("城市",), "epsilon": 1}


@pytest.mark.parametrize(("calendar", "month"), [("monthly", 8), ("quarterly", 7), ("yearly", 1)])
def test_a_day_falls_in_the_calendars_period(calendar, month):
    assert Settings.of({"columns": ["a"], "calendar": calendar}).period_of(date(2024, 8, 31)) == date(2024, month, 1)


def test_an_unseen_character_that_breaks_a_plan_is_shown(tmp_path):
    (tmp_path / "plan.toml").write_text('columns = ["a"]\nepsilon =\u00a01\n', "utf-8")
    with pytest.raises(InputError, match=r"line 2.*epsilon =\\xa01"):
        read_settings(tmp_path / "plan.toml")
