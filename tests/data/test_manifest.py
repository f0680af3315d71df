import pytest

from fa_eg2 import InputError
from fa_eg2.data.manifest import Clip, read_manifest


@pytest.mark.parametrize(
    "content",
    [
        "path\tsentence\na.wav\tسلام، دنیا\n",
        "\ufeffPath\tText\r\n\r\n a.wav \tسلام، دنیا\r\n\t\r\n",
        'My clips\n\ntext,path,notes\n"سلام، دنیا",a.wav,"one, two"\n,,\n',
        "PATH;TRANSCRIPT;\na.wav;سلام، دنیا;\n",
        '"path"\t"text"\n"a.wav"\t"سلام، دنیا"',
        '{"audio_filepath": "a.wav", "text": "سلام، دنیا", "duration": 1}\n\n',
        '[{"audio_file": "a.wav", "transcription": "سلام، دنیا", "duration_ms": 900}]',
        "a.wav\tسلام، دنیا\n",
        '```\n# exported\n{"path": "a.wav", "text": "سلام، دنیا"}\n```',
        "Audio\nنام فايل\t\u200fمتن\n\u200fa.wav\u200e\tسلام، دنیا\n",
        'path,text,text_length,timestamp\na.wav,\u200f"سلام، دنیا",10,2024-05-01 10:00\n',
    ],
)
def test_manifests_as_people_save_them(tmp_path, content):
    (tmp_path / "list").write_bytes(content.encode())
    assert read_manifest(tmp_path / "list") == [Clip(tmp_path / "a.wav", "سلام، دنیا")]


def test_common_voice_layout(tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips/a.mp3").touch()
    (tmp_path / "dev.tsv").write_text('client_id\tpath\tsentence\ns1\ta.mp3\t"الف\ns2\ta.mp3\tب\n', "utf-8")
    path = tmp_path / "clips/a.mp3"
    assert read_manifest(tmp_path / "dev.tsv") == [Clip(path, '"الف', "s1"), Clip(path, "ب", "s2")]


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("start;end", "1,5;1:02.5"),
        ("start;duration", "1.5;61"),
        ("offset;duration", "1.5s;00:01:01,000"),
        ("duration;end", "61;62.5"),
        ("start_time;end_time", "1.5;62.5"),
        ("Start (ms);endMs", "1,500;6.25E+04"),
        ("Begin Time - ss.msec;Length", "1.500;61"),
        ("onset;offset", "1.5;62.5"),
        ("\u200fزمان شروع;پایان (ثانیه)", "۱/۵;۶۲٫۵"),
    ],
)
def test_times_in_any_usual_form(tmp_path, header, times):
    (tmp_path / "list.csv").write_text(f"path;{header};text\na.wav;{times};الف\n", "utf-16")
    assert read_manifest(tmp_path / "list.csv") == [Clip(tmp_path / "a.wav", "الف", "", 1.5, 62.5)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name\twords spoken\nfirst\tسلام".encode(), "needs a header row"),
        (b"path\ttext\n", "lists no clips"),
        (b"path\na.wav\n", "line 2: no transcript"),
        (b"path,text\na.wav,one,two\n", "line 2: more cells"),
        (b'path,text\na.wav,"one\nb.wav,two\n', "line 2: a quotation mark"),
        (b"path,text,start\na.wav,x,soon\n", "'soon' is not a time"),
        (b"path,text,start_frame,end_frame\na.wav,x,0,80\n", "cannot read the times in `start_frame`"),
        (b"path,text,start,duration_samples\na.wav,x,1,80\n", "cannot read the times in `duration_samples`"),
        (b"path,text,time\na.wav,x,0:01-0:05\n", "cannot read the times in `time`"),
        (b"path,text,start,end,offset\na.wav,x,1,2,3\n", "both a start and an offset"),
        (b"path,text,start,end\na.wav,x,2,1\n", "ends before it starts"),
    ],
)
def test_bad_manifests_name_the_cause(tmp_path, content, cause):
    (tmp_path / "list").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_manifest(tmp_path / "list")
