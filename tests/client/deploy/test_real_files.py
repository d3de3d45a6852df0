"""However a bank keeps its loans, and however they are cut into chunks, it gets the same figures."""

import json
import os
import pty
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import Folders

from fedenc.client import load_encoder, load_history, transform_spark
from fedenc.client.deploy.config import BankConfig
from fedenc.common.errors import InputError
from fedenc.common.storage.archive import pack

PERIOD = date(2024, 12, 1)
CONFIG = {"loan_date": "date", "loan_id": "loan"}
PLAN = {"columns": ["code", "town"], "widths": {"code": 5}, "missing_codes": {"code": [0]}, "parents": {"code": [4]}}
DATED = {**PLAN, "label_delay_days": 30, "window_days": 500}


@pytest.fixture
def loans(banks):
    """The first has only days that could be months."""

    def made(table):
        code = table["trade"].str[6:].astype(int) - 1
        table = table.assign(loan=table.index + 1, code=(code + 500 * (code > 0)).astype(str).str.zfill(5))
        return table[["loan", "date", "code", "town", "default"]].replace({"town": {"town 1": "café"}})

    found = dict(zip(["north", "south", "west"], map(made, banks.values()), strict=False))
    return {**found, "west": found["west"].sort_values("date", key=lambda day: day.dt.day > 12, kind="stable")}


@pytest.fixture
def plan():
    return DATED


@pytest.fixture
def folders(tmp_path, loans, plan, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = Folders(tmp_path, loans, CONFIG, **plan)
    made.write(loans)
    return made


def configure(bank, file, **settings):
    bank.config_path.write_text(BankConfig.of({**CONFIG, "file": f"../{file}", **settings}).text())


def figures(folders):
    book = folders.banks["west"].read(folders.plan, PERIOD)[1]
    return pack({"whole": book.whole, **book.columns})


def as_csv(table, name="loans.csv", above="", settings=None, **options):
    table.to_csv(name, index=False, **options)
    if above:
        Path(name).write_text(above + Path(name).read_text().replace("\n", "\n\n", 5))
    return name, settings or {}


def as_excel(table):
    with pd.ExcelWriter("loans.xlsx") as book:
        pd.DataFrame({"notes": ["hello"]}).to_excel(book, sheet_name="about")
        table.astype({"code": float}).to_excel(book, sheet_name="loans", startrow=3, index=False)
    return "loans.xlsx", {}


def as_folder(table):
    table.to_parquet("loans", partition_cols=["code"], index=False)
    Path("loans/_SUCCESS").touch()
    return "loans", {}


def as_query(table):
    with closing(sqlite3.connect("loans.db")) as database:
        table.astype({"code": int}).to_sql("loans", database)
    Path("loans.sql").write_text("-- database: sqlite:///loans.db\nselect * from loans where town not like '%:x';\n")
    return "loans.sql", {}


CHINESE = {"loan": "贷款编号", "date": "日期", "code": "行业代码", "town": "城市", "default": "是否违约"}
WAYS = {
    "csv": as_csv,
    "tsv": lambda table: as_csv(table, "loans.tsv", sep="\t"),
    **{kind: lambda table, kind=kind: as_csv(table, f"loans.csv.{kind}") for kind in ("gz", "bz2", "xz", "zip")},
    "semicolons": lambda table: as_csv(table.astype({"code": float, "default": float}), sep=";", decimal=","),
    "a title": lambda table: as_csv(table.rename(columns=lambda name: f" {name.upper()} "), above="Loan book\n\n"),
    "utf-16": lambda table: as_csv(table, encoding="utf-16"),
    "cp1252": lambda table: as_csv(table, encoding="cp1252", settings={"encoding": "cp1252"}),
    "gbk": lambda table: as_csv(
        table.rename(columns=CHINESE),
        encoding="gbk",
        settings={
            "encoding": "gbk",
            "loan_id": "贷款编号",
            "loan_date": "日期",
            "label": "是否违约",
            "columns": {"code": "行业代码", "town": "城市"},
        },
    ),
    "28-feb-97": lambda table: as_csv(table.assign(date=table["date"].dt.strftime("%d-%b-%y").str.lower())),
    "28/02/1997": lambda table: as_csv(table, date_format="%d/%m/%Y"),
    "Y and N": lambda table: as_csv(table.assign(default=np.where(table["default"], "Y", "n"))),
    "Charged Off": lambda table: as_csv(
        table.assign(default=np.where(table["default"], "Charged Off", "Paid")),
        settings={"default_values": ["charged off"], "good_values": ["paid"]},
    ),
    "excel": as_excel,
    "a folder": as_folder,
    "a query": as_query,
}


@pytest.mark.parametrize("way", WAYS)
def test_the_figures_are_the_clean_files(folders, loans, way, small_chunks):
    clean, (file, settings) = figures(folders), WAYS[way](loans["west"])
    configure(folders.banks["west"], file, **settings)
    assert figures(folders) == clean
    small_chunks()
    assert figures(folders) == clean


def test_a_month_alone_is_its_first_day(folders, loans):
    monthly = loans["west"].assign(date=loans["west"]["date"].dt.to_period("M").dt.start_time)
    folders.write({"west": monthly})
    clean = figures(folders)
    configure(folders.banks["west"], as_csv(monthly, date_format="%b-%y")[0])
    assert figures(folders) == clean


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: pd.concat([table, table[:1]]), "1 row repeats a loan.* in rows 2, 2383"),
        (
            lambda table: table.assign(
                date=table["date"].dt.strftime("%d/%m/%Y").where(table["loan"] < 2300, "12/31/2024")
            ),
            "12/31/2024",
        ),
    ],
)
def test_a_fault_that_spans_chunks_is_found(folders, loans, small_chunks, spoil, message):
    configure(folders.banks["west"], as_csv(spoil(loans["west"]))[0])
    small_chunks()
    with pytest.raises(InputError, match=message):
        figures(folders)


@pytest.mark.parametrize("plan", [PLAN, DATED], ids=["undated", "dated"])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
def test_a_file_is_transformed_the_same_in_chunks(folders, loans, fedenc, small_chunks, suffix, plan):
    for month in (6, 12):
        folders.release(date(2024, month, 1))
    as_csv(loans["west"], date_format="%d/%m/%Y")
    read, results = {"csv": pd.read_csv, "parquet": pd.read_parquet, "json": pd.read_json}[suffix], []
    for _ in range(2):
        said = [fedenc(f"transform loans.csv --out {use}.{suffix} --{use}").stderr for use in ("training", "scoring")]
        results.append((said, pd.concat([read(f"{use}.{suffix}") for use in ("training", "scoring")])))
        small_chunks()
    assert results[0][0] == results[1][0]
    pd.testing.assert_frame_equal(results[0][1], results[1][1], rtol=1e-9)
    fedenc(f"transform loans.csv --scoring --out out.{suffix} --audit audit.jsonl")
    records = [json.loads(line) for line in Path("audit.jsonl").read_text().splitlines()]
    values = {record["explanation"]: record["value"] for record in records if "explanation" in record}
    audited = [values[record["explanations"]["code"]] for record in records if "row" in record]
    assert audited == load_encoder("west").transform(loans["west"])["code"].tolist()


def test_a_fault_late_in_a_file_leaves_nothing_written(folders, loans, fedenc, small_chunks, tmp_path):
    folders.release(PERIOD)
    as_csv(loans["west"])
    Path("loans.csv").write_text(Path("loans.csv").read_text() + "total,1\n")
    small_chunks()
    before = sorted(tmp_path.iterdir())
    assert (
        "row 2383 has 2 cells"
        in fedenc("transform loans.csv --scoring --out out.parquet --audit audit.jsonl", 1).stderr
    )
    assert sorted(tmp_path.iterdir()) == before


def test_banks_that_keep_codes_differently_meet_and_one_that_does_not_is_told(folders, loans, fedenc):
    folders.write({"north": loans["north"].astype({"code": int})})
    configure(folders.banks["south"], as_excel(loans["south"])[0])
    configure(folders.banks["west"], as_csv(loans["west"].assign(town=loans["west"]["town"] + " (w)"))[0])
    folders.release(PERIOD)
    table = load_encoder("west").table().query("column == 'code'")
    assert (table["source"] == "joint").mean() > 0.9
    assert {"", "00501"} <= set(table["category"]) - {"00000"}
    assert load_encoder("west").transform(pd.DataFrame({"code": [0, None], "town": ""}))["code"].nunique() == 1
    (warning,) = json.loads(fedenc("status --json").stdout)["warnings"]
    assert "In column 'town', only 0% of the loans" in warning


@pytest.mark.parametrize("plan", [{**PLAN, "patterns": {"town": "town [0-9]+"}}])
def test_check_counts_the_codes_that_break_the_plan(folders, loans, fedenc):
    codes = ["1234567", "1234567", "n/a", *loans["west"]["code"][3:]]
    folders.write({"west": loans["west"].assign(code=codes)})
    warnings = fedenc("check").stderr
    assert "longer than the plan's width of 5 in 2 loans, such as '1234567'" in warnings
    assert "shorter than the width of 5 in 1 loan" in warnings
    assert f"do not match 'town [0-9]+' in {(loans['west']['town'] == 'café').sum()} loans" in warnings


def test_a_long_read_shows_a_bar_on_a_terminal(tmp_path):
    pd.DataFrame({"x": np.arange(600_000) % 7, "default": np.arange(600_000) % 2}).to_parquet(
        tmp_path / "loans.parquet"
    )
    line = ["client", "intervals", tmp_path / "loans.parquet", "--target", "default", "--columns", "x"]
    screen, terminal = pty.openpty()
    subprocess.run(
        [Path(sys.executable).with_name("fedenc"), *line],
        stderr=terminal,
        stdout=subprocess.DEVNULL,
        check=True,
        env={"TERM": "xterm"},
    )
    os.close(terminal)
    with suppress(OSError), os.fdopen(screen, "rb", 0) as shown:
        assert b"Reading" in shown.read(100_000)


@pytest.mark.slow
def test_spark_tallies_and_transforms_as_a_file_does(folders, loans, fedenc, monkeypatch, tmp_path):
    sql = pytest.importorskip("pyspark.sql", reason="install the spark extra")
    for name, value in {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}.items():
        monkeypatch.setenv(name, value)
    local = {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
    with sql.SparkSession.builder.master("local[2]").config(map=local).getOrCreate() as spark:
        clean, kept = figures(folders), loans["west"].assign(date=loans["west"]["date"].dt.strftime("%d/%m/%Y"))
        frame = spark.createDataFrame(kept.astype({"code": int})).repartition(5)
        frame.createOrReplaceTempView("loans")
        Path("loans.sql").write_text("-- database: spark\nselect * from loans")
        configure(folders.banks["west"], "loans.sql")
        assert figures(folders) == clean
        for month in (6, 12):
            folders.release(date(2024, month, 1))
        for encoder in (load_encoder("west"), load_history("west")):
            encoded = transform_spark(frame, encoder).toPandas().set_index("loan").loc[kept["loan"]]
            np.testing.assert_array_equal(encoded[["code_encoded", "town_encoded"]], encoder.transform(kept))
        assert "Wrote 2,381 rows" in fedenc("transform loans.sql --scoring --out out.parquet").stderr
        for query, message in {
            "loans union all (select * from loans limit 1)": "1 row repeats",
            "absent": "Spark failed",
        }.items():
            Path("loans.sql").write_text(f"-- database: spark\nselect * from {query}")
            assert message in fedenc("check", 1).stderr
