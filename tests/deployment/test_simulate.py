import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest
from deploying import until

pytestmark = pytest.mark.slow

FEDENC = Path(sys.executable).with_name("fedenc")
LINE = [FEDENC, "simulate", "--seed", "3", "--folds", "2", "--rows", "4000,1000"]


@pytest.fixture
def start(tmp_path):
    """Starts the simulation with a folder of its own for temporary files."""
    (tmp_path / "temporary").mkdir()
    return partial(
        subprocess.Popen,
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(tmp_path / "temporary")},
        stdout=subprocess.PIPE,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    )


def test_five_deployed_banks_get_the_same_tables_as_in_one_process(tmp_path, start):
    printed = [start([*LINE, *more]).communicate()[0] for more in (["--out", "one"], ["--out", "many", "--deploy"])]
    one, many = ({path.name: path.read_bytes() for path in (tmp_path / out).iterdir()} for out in ("one", "many"))
    assert len(one) == 6
    assert (one, printed[0]) == (many, printed[1])
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_simulation_leaves_no_process(tmp_path, start, stop):
    with start([*LINE, "--deploy", "--banks", "3"]) as simulation:
        children = until(lambda: len(found := psutil.Process(simulation.pid).children()) == 4 and found)
        simulation.send_signal(stop)
    until(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    if stop != signal.SIGKILL:
        assert (simulation.returncode, list((tmp_path / "temporary").iterdir())) == (130, [])
