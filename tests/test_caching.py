"""What is kept on disk between runs never changes a result."""

from pathlib import Path

import pytest
from harness import output


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    Path("lib").mkdir()
    return tmp_path / "dmlite"


def answer(value):
    Path("lib/answer.dml").write_text(f"answer = function() return (Integer n) {{ n = {value} }}")
    return output("print(answer())", "--lib", "lib")


def test_a_changed_library_file_is_parsed_again(cache):
    assert [answer(value) for value in (1, 1, 2, 1)] == ["1\n", "1\n", "2\n", "1\n"]
    assert len(list(cache.glob("tree-*"))) == 1


def test_a_damaged_file_is_replaced(cache):
    answer(1)
    [file] = cache.glob("tree-*")
    whole = file.read_bytes()
    file.write_bytes(whole[:-20])
    assert answer(1) == "1\n"
    assert len(file.read_bytes()) == len(whole)


def test_a_folder_that_others_can_write_is_not_used(cache):
    cache.mkdir()
    cache.chmod(0o777)
    assert answer(1) == "1\n"
    assert not list(cache.iterdir())
