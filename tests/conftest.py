import os
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from deploying import Deployment
from hypothesis import settings

from fedenc.simulations import Scenario, federate, generate_banks

settings.register_profile("fedenc", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("fedenc")

FRAMES = {
    "pandas": pd.DataFrame,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "arrow-backed": lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda columns: pd.DataFrame(columns).astype("category"),
    "polars": pl.DataFrame,
    "numpy": lambda columns: pd.DataFrame(columns, dtype=object).to_numpy(),
}


@pytest.fixture(params=FRAMES)
def make_frame(request):
    """Reruns a test on each kind of table, built from a dict of lists."""
    return FRAMES[request.param]


@pytest.fixture(scope="session")
def banks():
    scenario = Scenario(banks=4, rows=(6000, 1500), base_rates=(0.08, 0.15), categories={"trade": 40, "town": 300})
    return generate_banks(scenario, seed=0)


@pytest.fixture(scope="session")
def run(banks):
    return federate(banks, target="default", columns=["trade", "town"], seed=0)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("FEDENC_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "sba_504.parquet").exists():
        pytest.skip("real loans are not in the repository: set FEDENC_DATA to the folder that has them")
    return folder


@pytest.fixture
def deployment(tmp_path, monkeypatch, banks):
    """Three banks that have approved a plan. No process runs yet."""
    monkeypatch.chdir(tmp_path)
    deployed = Deployment(tmp_path, banks)
    yield deployed
    deployed.close()
