import pytest

from fedenc.simulations import Scenario, federate, generate_banks


def warnings_of(banks):
    return federate(banks, target="default", columns=["trade", "town"], seed=0).warnings


@pytest.mark.parametrize("bank", ["bank 1", "bank 4"])
def test_a_label_coded_the_wrong_way_round_is_named(banks, bank):
    warnings = warnings_of(banks | {bank: banks[bank].assign(default=1 - banks[bank]["default"])})[bank]
    assert {None, "trade"} <= {warning.column for warning in warnings if "wrong way round" in str(warning)}


def test_the_other_banks_are_not_told_that_their_label_is_the_wrong_way_round(banks):
    warnings = warnings_of(banks | {"bank 3": banks["bank 3"].assign(default=1 - banks["bank 3"]["default"])})
    assert [bank for bank, found in warnings.items() if "wrong way round" in str(found)] == ["bank 3"]


def test_a_mislabelled_category_is_named_to_its_bank_alone(banks):
    loans = banks["bank 1"]
    broken = loans.assign(default=loans["default"].mask(loans["trade"] == "trade 5", 1))
    warnings = warnings_of(banks | {"bank 1": broken})
    assert [(warning.column, warning.categories) for warning in warnings.pop("bank 1")] == [("trade", ("trade 5",))]
    assert not any(warnings.values())


def test_honest_banks_are_rarely_warned():
    scenario = Scenario(categories={"trade": 60, "town": 1000})
    warned = [bool(found) for seed in range(8) for found in warnings_of(generate_banks(scenario, seed)).values()]
    assert sum(warned) <= len(warned) / 10
