import os
from fractions import Fraction

import numpy as np
import pytest

from mdpcheck.models import InputError, exact
from mdpcheck.models.files.writing import plain, write_atomically


def test_plain_gives_what_json_takes():
    given = {1: (np.array([-0.0, 1.5, np.inf, np.nan]), exact(["1/3"])), "x": [None, True, np.int64(2), Fraction(1, 2)]}
    assert repr(plain(given)) == "{'1': [[0.0, 1.5, None, None], ['1/3']], 'x': [None, True, 2, '1/2']}"


def test_a_file_is_replaced_through_its_link_and_keeps_its_mode(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    write_atomically(file, b"old")
    file.chmod(0o640)
    link.symlink_to(file)
    with file.open("rb") as reader:
        write_atomically(str(link), "γ")
        assert reader.read() == b"old"
    assert (file.read_bytes(), file.stat().st_mode & 0o777, link.is_symlink()) == ("γ".encode(), 0o640, True)
    assert sorted(tmp_path.iterdir()) == [file, link]


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    with pytest.raises(InputError, match="cannot write .*folder: "):
        write_atomically(folder, "text")
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, "text")
        assert reader.read() == b"text"
