from pathlib import Path

import pytest

from fa_eg2 import InputError
from fa_eg2.pipeline.options import TranscriptionOptions


def get_hotword_texts(hotwords):
    return set(TranscriptionOptions.from_kwargs({"hotwords": hotwords}).hotwords.written.values())


@pytest.mark.parametrize("name", ["terms.txt", "واژه‌ها.TXT", "my terms.csv", "terms", Path("terms.txt")])
def test_a_hotword_path_is_read(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).write_text("مهرآباد\nشیراز\n", "utf-8")
    assert get_hotword_texts(name) == {"مهرآباد", "شیراز"}


@pytest.mark.parametrize("name", ["missing.txt", "./missing", "lists/missing.dic", "C:\\lists\\missing"])
def test_a_missing_hotword_file_is_an_error(name):
    with pytest.raises(InputError, match="missing"):
        get_hotword_texts(name)


@pytest.mark.parametrize("term", ["Node.js", "ASP.NET", "TCP/IP", "مهرآباد"])
def test_a_term_is_not_a_path(term):
    assert get_hotword_texts(term) == {term}
