import pytest

from fedenc.common.errors import InputError
from fedenc.common.storage.files import write_files


def test_when_one_file_cannot_be_written_none_is(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    (tmp_path / "b.csv").mkdir()
    with pytest.raises(InputError, match=r"b\.csv is a folder"):
        write_files({tmp_path / "a.csv": "new", tmp_path / "b.csv": "new"})
    assert (tmp_path / "a.csv").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.csv"]


def test_an_input_is_never_overwritten(tmp_path):
    loans = tmp_path / "loans.csv"
    loans.write_text("loans")
    with pytest.raises(InputError, match="is an input"):
        write_files({tmp_path / "." / "loans.csv": "table"}, [loans])
    assert loans.read_text() == "loans"


def test_a_final_file_is_never_replaced(tmp_path):
    write_files({tmp_path / "new" / "release": b"first"}, final=True)
    with pytest.raises(InputError, match="never replaced"):
        write_files({tmp_path / "new" / "release": b"second"}, final=True)
    assert [(path.read_bytes(), path.stat().st_mode & 0o777) for path in (tmp_path / "new").iterdir()] == [
        (b"first", 0o400)
    ]
