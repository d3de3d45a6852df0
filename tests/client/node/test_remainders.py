from datetime import date

import numpy as np
import pandas as pd
import pytest
from dated import assert_recomputes
from folders import Folders
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from fedenc.client import TargetEncoder
from fedenc.common.errors import InputError
from fedenc.common.protocol.plan import Settings
from fedenc.common.protocol.tokens import column_key, tokens_of
from fedenc.common.protocol.versions import redefined
from fedenc.simulations import federate

FAMILIES = [
    {"columns": ["code"], "parents": {"code": [2, 1]}},
    {"columns": ["code", "state"], "parents": {"code": [1, "state"]}},
    {"columns": ["code", "state"], "crosses": {"both": ["state", "code"]}, "parents": {"code": [2]}},
]


def small_banks(seed, rows):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(48, 0.4))
    codes = [f"{a}{b}{c}" for a in "abc" for b in "abcd" for c in "abcd"]
    return {
        name: pd.DataFrame(
            {"code": rng.choice(codes, rows, p=shares), "state": rng.choice(["il", "ma"], rows, p=[0.9, 0.1])}
        ).assign(default=rng.random(rows) < 0.4)
        for name in "wxyz"
    }


def released_terms(run, column):
    """By name, as the banks together can read them."""
    key = column_key(run.received["w"].contribution.blinding_key, column)
    released = run.release.columns[column]
    terms = dict(zip(released.token.tolist(), np.column_stack([released.weight, released.weighted]), strict=True))
    names = [book.columns[column].names for book in run.noised.values()]
    return {
        n: terms[t]
        for held in names
        for n, t in zip(held.to_pylist(), tokens_of(held, key).tolist(), strict=True)
        if t in terms
    }


@settings(max_examples=40)
@given(
    st.integers(0, 999), st.sampled_from([12, 30, 80]), st.sampled_from(FAMILIES), st.sampled_from([(3, 10), (4, 15)])
)
def test_a_parent_less_its_released_children_is_nothing_or_passes_the_thresholds(seed, rows, plan, thresholds):
    min_banks, min_rows = thresholds
    run = federate(small_banks(seed, rows), target="default", seed=seed, min_banks=min_banks, min_rows=min_rows, **plan)
    for name, level in run.plan.levels.items():
        children, rest, left = released_terms(run, level.finer), released_terms(run, name), {}
        counted = set()
        for bank, book in run.noised.items():
            cells = book.columns[level.finer]
            parents = level.step.apply(cells.names)
            for child, parent, n in zip(
                cells.names.tolist(), parents.names.take(parents.codes).tolist(), cells.tally.count, strict=True
            ):
                if child not in children:
                    left.setdefault(parent, dict.fromkeys(run.noised, 0))[bank] += n
                elif child not in counted:
                    rest[parent] = rest[parent] - children[child]
                    counted.add(child)
        for parent in (parent for parent, terms in rest.items() if terms.any()):
            held = np.array(list(left[parent].values()))
            assert np.count_nonzero(held) >= min_banks
            assert np.minimum(held, (min_rows + 1) // 2).sum() >= min_rows


def test_rare_codes_reach_a_small_bank_through_their_parents_in_six_rounds():
    rng, rates = np.random.default_rng(0), np.random.default_rng(1).beta(2, 8, 30)

    def loans(rows):
        code = rng.integers(100_000, 300_000, rows)
        return pd.DataFrame({"code": code, "default": rng.random(rows) < rates[code // 10_000]})

    banks, new = {"small": loans(150), "a": loans(3000), "b": loans(3000)}, loans(5000)
    run = federate(banks, target="default", columns=["code"], parents={"code": [3, 2]}, seed=0)
    alone = TargetEncoder(parents={"code": [3, 2]}).fit(banks["small"][["code"]], banks["small"]["default"])
    joint = run.encoders["small"]
    assert len(run.transcript) == 6 * 3
    assert not len(run.release.columns["code"].token)
    assert (
        roc_auc_score(new["default"], joint.transform(new)) > roc_auc_score(new["default"], alone.transform(new)) + 0.04
    )
    assert run.received["small"].disclosure.spent == run.plan.most_epsilon == 8
    for found, value in zip(joint.explain(new[:20]), joint.transform(new[:20])["code"], strict=True):
        assert_recomputes(found["code"].to_json(), value)
    with pytest.raises(InputError, match="must keep the plan's parents"):
        clone(joint).set_params(parents={"code": [4]}).fit(new[["code"]], new["default"])


def test_a_column_that_is_only_a_parent_is_read_but_not_encoded():
    banks = small_banks(0, 200)
    run = federate(banks, target="default", columns=["code"], parents={"code": ["state"]}, seed=0)
    assert run.training["w"].columns.tolist() == run.encoders["w"].transform(banks["x"]).columns.tolist() == ["code"]


def test_a_plan_cannot_split_one_column_in_two_ways():
    with pytest.raises(InputError, match="both made from 'state'"):
        Settings.of({"columns": ["city", "zip"], "parents": {"city": ["state"], "zip": ["state"]}})


def test_a_new_parent_draws_only_its_own_levels_anew():
    old, new = (Settings.of({"columns": ["code"], "parents": {"code": lengths}}) for lengths in ([4, 3], [4, 2, 1]))
    assert redefined(old, new) == ["code^2", "code^3"]


def test_a_remainder_that_has_shrunk_is_not_sent_though_its_childrens_cells_are_stale(tmp_path):
    def book(bank, small):
        codes = ["a0"] * 10 + [f"a{bank}{i}" for i in range(3) for _ in range(5)][:small]
        return pd.DataFrame({"code": codes, "default": np.arange(len(codes)) % 4 == 0})

    folders, remainders = Folders(tmp_path, "xyz", {}, columns=["code"], parents={"code": [1]}), []
    for month, small in enumerate([(15, 15, 15), (1, 0, 0)], 1):
        folders.write(dict(zip("xyz", map(book, "xyz", small), strict=True)))
        child, parent = (
            folders.banks["x"].releases[folders.release(date(2024, month, 1))].received.release.columns.values()
        )
        remainders.append((parent.weight - child.weight).item())
    assert remainders[0] > 0 == remainders[1]


def test_a_remainder_passes_as_soon_as_min_banks_hold_it():
    banks = {f"b{i}": pd.DataFrame({"code": [f"a{i}"] * 20, "default": [0, 1] * 10}) for i in range(6)}
    run = federate(banks, target="default", columns=["code"], parents={"code": [1]}, min_banks=6, seed=0)
    assert run.release.columns["code^1"].weight.item() > 0
