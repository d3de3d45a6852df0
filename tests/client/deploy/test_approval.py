from pathlib import Path

import pytest

PLAN = "consortium/plans/plan-1.toml"


def test_a_banks_folder_is_its_owners_alone_and_the_card_has_no_secret(deployment):
    paths = [Path("south"), *Path("south").rglob("*"), *Path("consortium").rglob("*")]
    assert {path.stat().st_mode & 0o077 for path in paths} == {0}
    keys, card = deployment.bank("south").keyring()[0], Path("south/south.card.toml").read_text()
    assert not any(secret in card + repr(keys) for secret in (keys.signing, keys.sealing, keys.node, keys.noise))
    assert "its keys must not be lost" in deployment.fails("client init --dir south --name other --file x.csv")
    Path("south/keys/001.toml").chmod(0o644)
    assert "can be read by other users" in deployment.fails("client check --dir south")


@pytest.mark.parametrize(("answer", "versions"), [("n\n", [1]), ("", [1]), ("y\n", [1, 2])])
def test_a_new_version_shows_what_changed_and_needs_a_yes(deployment, answer, versions):
    deployment.set_draft('public = ["town"]\nmin_banks = 2')
    deployment.ok("server plan")
    shown = deployment.call("client approve consortium/plans/plan-2.toml --dir south", input=answer).stdout
    assert [line for line in shown.splitlines() if line.startswith(("+", "-", "~"))] == [
        "~ column 'town': PUBLIC: the server sees its released names  (was names hidden)",
        "~ min_banks: 2  (was 3)",
    ]
    assert "can each work out the other's noised figures" in shown
    assert [plan.version for plan in deployment.bank("south").plans()] == versions


@pytest.mark.parametrize(("name", "message"), [("east", "but not 'east'"), ("south", "not this bank's")])
def test_a_plan_without_the_banks_own_keys_is_refused(deployment, name, message):
    deployment.ok(f"client init --dir other --name {name} --file south.csv")
    assert message in deployment.fails(f"client approve {PLAN} --yes --dir other")


@pytest.mark.parametrize(("version", "message"), [(1, "is never edited"), (2, "under one plan only")])
def test_a_plan_cannot_reach_back_to_a_period_that_was_answered(deployment, release, version, message):
    release()
    edited = (
        Path(PLAN).read_text().replace("min_rows = 10", "min_rows = 11").replace("version = 1", f"version = {version}")
    )
    Path("edited.toml").write_text(edited)
    assert message in deployment.fails("client approve edited.toml --yes --dir south")


def test_versions_can_be_approved_in_any_order(deployment, release):
    release()
    deployment.consortium.draft_path.write_text('columns = ["trade"]\nstarts = 2100-01-01')
    deployment.ok("server plan")
    deployment.consortium.draft_path.write_text('columns = ["town"]\nstarts = 2101-01-01')
    deployment.issue("south")
    deployment.ok("client approve consortium/plans/plan-2.toml --yes --dir south")
    assert [plan.version for plan in deployment.bank("south").plans()] == [1, 2, 3]


def test_a_plan_that_went_through_windows_is_the_same_plan(deployment):
    Path("mailed.toml").write_bytes(Path(PLAN).read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert "approved already" in deployment.ok("client approve mailed.toml --dir south").stdout
    assert "not an issued plan" in deployment.fails("client approve consortium/plan.toml --dir south")
