import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import pandas as pd
import pytest

LOANS = "--target default --columns trade,town"
SMALL = "--rows 2000,500 --categories trade=20"


def summary(fedenc, options):
    result = fedenc(f"simulate {options} --json --seed 0 --folds 2")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_it_prints_every_score_of_every_method_for_every_bank(fedenc):
    printed, figures = fedenc(f"simulate {SMALL} --seed 0 --folds 2").stdout, summary(fedenc, SMALL)
    assert list(figures["banks"]) == [f"bank {i}" for i in range(1, 6)]
    for bank in figures["banks"].values():
        assert list(bank["methods"]) == ["alone", "plain", "joint", "pooled"]
        assert f"{bank['covered']:.0%} covered" in printed
        for method, score in bank["methods"].items():
            line = "{log_loss:.4f} {gain:+.1f} {auc:.3f} {ks:.3f} {calibration:.2f} {error:.4f}".format(**score)
            assert f"{method} {line}" in " ".join(printed.split())


def test_the_printed_seed_repeats_a_run_to_the_byte(fedenc, tmp_path):
    first = fedenc(f"simulate {SMALL} --out first").stdout
    seed = int(re.search(r"Seed (\d+)", first)[1])
    assert fedenc(f"simulate {SMALL} --out second --seed {seed}").stdout == first
    written = [{path.name: path.read_bytes() for path in (tmp_path / out).iterdir()} for out in ("first", "second")]
    assert written[0] == written[1]
    assert len(written[0]) == 6


def test_one_file_with_a_bank_column_gives_what_a_file_per_bank_gives(fedenc, files, banks, tmp_path):
    names = ["a", "b", "c", "d"]
    pd.concat(dict(zip(names, banks.values(), strict=True)), names=["lender"]).reset_index().to_parquet("all.parquet")
    assert summary(fedenc, f"all.parquet --bank-column lender --banks 3 {LOANS}") == summary(fedenc, f"{files} {LOANS}")


def test_one_file_without_banks_is_split_at_random(fedenc, files):
    figures = summary(fedenc, f"a.csv --banks 4 {LOANS}")
    assert [bank["rows"] for bank in figures["banks"].values()] == [1500] * 4
    assert "split at random" in figures["notices"][0]


def test_rows_without_a_bank_are_reported_and_spellings_of_a_bank_are_joined(fedenc, banks):
    banks["bank 4"].assign(lender=["North", "north ", "South", "West", ""] * 300).to_csv("all.csv")
    figures = summary(fedenc, f"all.csv --bank-column lender {LOANS}")
    assert {name: bank["rows"] for name, bank in figures["banks"].items()} == {"North": 600, "South": 300, "West": 300}
    assert "having no 'lender': 300 rows, from row 6" in figures["notices"][0]


def test_two_banks_work_with_a_notice(fedenc, files):
    result = fedenc(f"simulate a.csv b.csv {LOANS} --folds 2")
    assert result.exit_code == 0
    assert "Notice: With min_banks = 2" in result.stderr


def test_no_defaults_at_a_bank_and_an_unshared_column_are_not_errors(fedenc, files, banks):
    banks["bank 3"].assign(default=0, town="only here").to_csv("c.csv")
    figures = summary(fedenc, f"{files} {LOANS} --out report")
    assert figures["banks"]["c"]["methods"]["joint"]["auc"] is None
    assert figures["overall"]["columns"]["town"]["covered"] == 0
    assert "No category of 'town'" in figures["notices"][0]


def test_a_plan_gives_settings_and_options_override_it(fedenc, files, tmp_path):
    (tmp_path / "plan.toml").write_text('columns = ["trade"]\nepsilon = 1.0\nmin_rows = 30\n')
    plan = summary(fedenc, f"{files} --target default --plan plan.toml --epsilon 0.5")["plan"]
    assert (plan["columns"], plan["epsilon"], plan["min_rows"]) == (["trade"], 0.5, 30)


def test_the_bank_with_a_broken_feed_is_warned(fedenc):
    assert (
        "Warning for bank 1: In column 'occupation'" in fedenc("simulate --broken-feed 0.1 --seed 0 --folds 2").stderr
    )


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes).get("class")))
        self.attributes |= set(dict(attributes))

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_names_stay_text(fedenc, banks, tmp_path):
    nasty = {"trade 1": '"><script>x</script>', "trade 2": "=1+1"}
    names = ["<img src=x>", "../up", "../UP!", "[red]\x1b[2J"]
    pooled = pd.concat(dict(zip(names, banks.values(), strict=True)), names=["lender"]).reset_index()
    pooled.replace({"trade": nasty}).to_csv("all.csv")
    result = fedenc(f"simulate all.csv --bank-column lender {LOANS} --out out --seed 0 --folds 2")
    assert r"[red]\x1b[2J" in result.stdout

    page = Page((tmp_path / "out" / "report.html").read_text("utf-8"))
    assert not {"script", "img", "link"} & {tag for tag, _ in page.tags}
    assert not {"src", "href"} & page.attributes
    assert nasty["trade 1"] in page.text
    assert page.tags.count(("polygon", "blue")) == 12
    assert page.tags.count(("circle", None)) == 12 * 4
    assert ("rect", "band") in page.tags
    tables = list((tmp_path / "out").glob("*.encodings.csv"))
    assert len(tables) == 4
    assert "'=1+1" in pd.read_csv(tables[0])["category"].tolist()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda loans: loans.drop(columns="town"), r"b\.csv: there is no column 'town'.*add the column"),
        (
            lambda loans: loans.replace({"default": {1: "Charged Off"}}),
            "bank 'b': column 'default'.*not binary.*Recode",
        ),
        (lambda loans: loans.assign(default=loans["default"].shift()), "bank 'b': column 'default'.*missing.*row 2"),
        (lambda loans: loans[:0], "bank 'b': it has no rows"),
        (lambda loans: loans[:1], "bank 'b': it has one row"),
    ],
)
def test_bad_loans_get_one_message_and_no_output(refused, files, banks, spoil, message):
    spoil(banks["bank 2"]).to_csv("b.csv", index=False)
    assert re.search(message, refused(f"simulate {files} {LOANS} --out out"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f"a.csv --banks 1 {LOANS}", "only one bank"),
        (f"one.csv --bank-column lender {LOANS}", "column 'lender' names only one bank, 'North'"),
        ("a.csv b.csv --target default --plan plan.toml", "plan.toml: The plan has an unknown key 'min_bank'"),
        (f"a.csv a.csv {LOANS}", "given twice"),
        (f"a.csv absent.csv {LOANS}", "absent.csv: there is no such file"),
        ("a.csv --target default", "needs --target and --columns"),
        (f"a.csv {LOANS} --drift 1", "--drift shapes generated banks"),
        ("--rows many", "--rows is 'many'"),
        ("--columns naics", "no column 'naics'"),
    ],
)
def test_bad_options_get_one_message_and_no_output(refused, files, banks, tmp_path, options, message):
    banks["bank 4"].assign(lender="North").to_csv("one.csv")
    (tmp_path / "plan.toml").write_text('columns = ["trade"]\nmin_bank = 3\n')
    assert message in refused(f"simulate {options} --out out")


def test_help_loads_none_of_the_heavy_libraries():
    code = "import sys, fedenc.cli.main; print(*{'numpy', 'pandas', 'flwr', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_time_column_gives_scores_out_of_time_with_verdicts_plots_and_tuning(fedenc, tmp_path, banks):
    for name, loans in zip("abc", banks.values(), strict=False):
        dated = loans.assign(date=loans["date"].dt.strftime("%d/%m/%Y"), trade="<b>" + loans["trade"])
        dated.to_csv(tmp_path / f"{name}.csv", index=False)
    line = (
        "simulate a.csv b.csv c.csv --target default --columns trade --time-column date --label-delay-days 30 --seed 0"
    )
    summary = json.loads(fedenc(f"{line} --json --out out").stdout)
    scores = summary["overall"]["methods"]
    assert scores["joint"]["vintage_auc"] > scores["alone"]["vintage_auc"] > 0.5
    assert [len(found["windows"]) for found in summary["validation"].values()] == [10, 10, 10]
    assert (summary["releases"], len(summary["tuning"])) == (23, 36)
    page = (tmp_path / "out" / "report.html").read_text()
    assert (page.partition("Downstream models")[0].count("<svg"), "&lt;b&gt;" in page) == (2, True)
    assert "The best of 36 settings" in fedenc(f"{line} --calendar yearly").stdout


@pytest.mark.parametrize("dates", ["", "--time-column date --label-delay-days 0 --calendar quarterly"])
def test_each_banks_models_are_compared_alone_joint_and_with_the_best_banks(fedenc, files, tmp_path, dates):
    line = f"simulate {files} --target default --columns trade --parents trade=7 --cross both=trade,town --seed 0"
    found = json.loads(fedenc(f"{line} --folds 2 --numeric true_rate --json --out out {dates}").stdout)
    assert list(found["overall"]["columns"]) == ["trade", "both"]
    assert found["models"]["best_bank"] in found["models"]["banks"].keys() == {"a", "b", "c"}
    assert {row["against"] for row in found["models"]["overall"]} == {"alone", "best bank"}
    assert all(
        row["lower"] < row["difference"] < row["upper"] and row["joint"] > 0.15 for row in found["models"]["overall"]
    )
    assert "Downstream models" in (tmp_path / "out" / "report.html").read_text()
