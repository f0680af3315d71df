import io
import struct
import tracemalloc
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import docx
import pytest

from fa_eg2.errors import InputError
from fa_eg2.formats.scripts import Passage, read_script
from fa_eg2.formats.scripts.word_document import MAX_TAG_COUNT, MAX_XML_BYTES


def make_word_file(body, part_name="word/document.xml", compression=ZIP_DEFLATED, prolog=""):
    file = io.BytesIO()
    with ZipFile(file, "w", compression, compresslevel=1) as package:
        relationship = f'<Relationship Type="urn:relationships/officeDocument" Target="/{part_name}"/>'
        package.writestr("_rels/.rels", f"<Relationships>{relationship}</Relationships>")
        package.writestr(part_name, f'{prolog}<document xmlns="urn:word"><body>{body}</body></document>')
    return file.getvalue()


def read_table(rows):
    document = docx.Document()
    for row, texts in zip(document.add_table(len(rows), len(rows[0])).rows, rows, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    document.save(file := io.BytesIO())
    return [(passage.speaker, passage.text) for passage in read_script(file.getvalue()).passages]


def test_the_main_part_is_found_through_its_relationship():
    assert read_script(make_word_file("<p><r><t>سلام</t></r></p>", "text/main.xml")).text == "سلام"


def test_tracked_changes_are_accepted():
    body = (
        "<p><r><t>می</t><softHyphen/><t>رو</t></r><del><r><delText>د</delText><br/></r></del>"
        "<ins><r><t>م</t></r></ins></p>"
        "<p><moveFrom><r><t>خانه</t></r></moveFrom></p>"
        "<p><pPr><rPr><del/></rPr></pPr><r><t>کتاب</t></r></p><p><r><t>خانه</t></r></p>"
        "<tbl><tr><tc><p><r><t>به</t><tab/><t>خانه</t></r></p></tc></tr></tbl>"
    )
    expected = (Passage("می‌روم"), Passage("کتابخانه"), Passage("به خانه"))
    assert read_script(make_word_file(body)).passages == expected


@pytest.mark.parametrize("header", [[], [("زمان", "گوینده", "متن")], [("کِی", "چه کسی", "حرف")]])
@pytest.mark.parametrize("step", [1, -1])
def test_a_table_of_time_speaker_and_text(header, step):
    rows = [
        ("00:01", "خانم راد", "قطار دیر رسید.\nهمه خسته بودند."),
        ("00:05", "", "بله"),
        ("00:09", "کاوه:", "چرا؟"),
    ]
    assert read_table([row[::step] for row in header + rows]) == [
        ("خانم راد", "قطار دیر رسید."),
        ("خانم راد", "همه خسته بودند."),
        ("خانم راد", "بله"),
        ("کاوه", "چرا؟"),
    ]


def test_a_table_of_verses_is_read_cell_by_cell():
    rows = [("باد آمد و رفت", "برگ ماند و درخت"), ("شب شد و ماه", "تابید بر سر راه")]
    assert read_table(rows) == [(None, text) for row in rows for text in row]


@pytest.mark.parametrize(
    "content",
    [
        make_word_file("<p>")[:-9],
        make_word_file("<p>"),
        make_word_file("<p>" * 500 + "</p>" * 500),
        make_word_file("<p/>", compression=ZIP_BZIP2),
        make_word_file("<p><t>&a;</t></p>", prolog='<!DOCTYPE document [<!ENTITY a "b">]>'),
    ],
    ids=["truncated", "malformed", "deeply nested", "bzip2", "dtd"],
)
def test_an_invalid_file_is_rejected(content):
    with pytest.raises(InputError, match=r"talk\.docx .*is damaged"):
        read_script(content, "talk.docx")


def test_an_opendocument_file_is_rejected_by_name():
    with pytest.raises(InputError, match="OpenDocument"):
        read_script(make_word_file("", "mimetype"))


def test_a_zip_bomb_is_rejected_without_being_decompressed():
    declared = make_word_file(" " * MAX_XML_BYTES)
    understated = bytearray(declared)
    struct.pack_into("<I", understated, understated.rindex(b"PK\x01\x02") + 24, 1000)  # the uncompressed size
    for content, expected_message in [(declared, "unpacks to over"), (bytes(understated), "is damaged")]:
        tracemalloc.start()
        try:
            with pytest.raises(InputError, match=expected_message):
                read_script(content)
            assert tracemalloc.get_traced_memory()[1] < MAX_XML_BYTES / 10
        finally:
            tracemalloc.stop()


def test_a_file_with_too_many_tags_is_rejected():
    with pytest.raises(InputError, match="XML tags"):
        read_script(make_word_file("<p/>" * MAX_TAG_COUNT))
