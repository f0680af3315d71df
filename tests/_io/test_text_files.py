import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import InputError
from fa_eg2._io.text_files import read_lines

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1256"]
WORDS = ["می\u200cکند", "به\u200cمن", "آب", "و", "گچ‌پژ،", "Python", "=", "<i>", "00:01", "!!!", "«چرا؟»"]


def encode_text(text, encoding):
    return (text.replace("ی", "ي") if encoding == "cp1256" else text).encode(encoding)


@pytest.mark.parametrize("encoding", ENCODINGS)
@given(
    st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map(" ".join), min_size=1, max_size=3)
)
def test_short_files_decode_identically_in_every_encoding(tmp_path_factory, encoding, lines):
    path = tmp_path_factory.getbasetemp() / "short.txt"
    path.write_bytes(encode_text("\r\n".join(lines), encoding))
    assert list(read_lines(path)) == lines


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("title", ["a", "ab", "abc"])
def test_long_compressed_files_decode_identically(tmp_path, encoding, title):
    lines = [title, *["می\u200cکند" * 50] * 1000]
    (tmp_path / "long.gz").write_bytes(gzip.compress(encode_text("\n".join(lines), encoding), 1))
    assert list(read_lines(tmp_path / "long.gz")) == lines


@pytest.mark.parametrize("content", ["سلام دنیا".encode()[:-1], b"PK\3\4\0\0\xff", b"a\0b\0"])
def test_binary_or_truncated_content_is_rejected(tmp_path, content):
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.txt: not UTF-8, UTF-16 or Windows-1256"):
        list(read_lines(tmp_path / "bad.txt"))
