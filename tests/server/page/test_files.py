"""The queue, invalid files, scripts, transcoded media, and backups."""

import io
import zipfile

import av
import numpy as np
from playwright.sync_api import expect

from fa_eg2.data.manifest import read_manifest
from fa_eg2.formats.scripts import read_script
from tests.helpers import encode_audio
from tests.server.page.driver import DONE, UNFINISHED, Tab, make_audio
from tests.server.page.scripted import get_sentence_texts
from tests.server.serving import API_KEY, run_server


def make_video(container, audio_codec=None, video_codec="libvpx", seconds=9):
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        video_stream = video_codec and output.add_stream(video_codec, 2, width=64, height=48)
        audio_stream = audio_codec and output.add_stream(audio_codec, 48000, layout="mono", bit_rate=64000)
        if video_stream:
            for index in range(2 * seconds):
                grey = np.full((48, 64, 3), 10 * index, np.uint8)
                output.mux(video_stream.encode(av.VideoFrame.from_ndarray(grey, "rgb24")))
            output.mux(video_stream.encode(None))
        if audio_stream:
            samples = np.full((1, 48000 * seconds), 0.01, np.float32)
            frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            frame.sample_rate, frame.pts = 48000, 0
            output.mux([*audio_stream.encode(frame), *audio_stream.encode(None)])
    return file.getvalue()


def test_files_and_directories_are_queued_during_a_job(tab, scripted, tmp_path):
    (tmp_path / "inner").mkdir()
    for name in ("d.wav", "inner/e.amr", "cover.jpg"):
        (tmp_path / name).write_bytes(make_audio(3))
    scripted.hang()
    tab.choose_files({"a.wav": make_audio(3), "b.wav": b"no", "c.wav": make_audio(3)})
    tab.drop_paths(tmp_path)
    expect(tab("#jobs bdi")).to_have_text(["a.wav", "b.wav", "c.wav", "d.wav", "e.amr"])
    expect(tab.get_notice("source")).to_contain_text("۱ فایل")
    scripted.unblocked.set()
    expect(tab("#entries bdi")).to_have_text(["e.amr", "d.wav", "c.wav", "a.wav"])
    expect(tab("#jobs bdi")).to_have_text(["b.wav"])
    expect(tab("#name")).to_have_text("a.wav")  # later jobs do not replace the open transcript


def test_each_invalid_file_has_a_specific_error_and_no_transcript(tab, server, monkeypatch):
    complete = make_audio(6, "ipod", "aac")
    tab.choose_files(
        {
            "empty.wav": b"",
            "text.mp3": b"hello " * 99,
            "silent.webm": make_video("webm"),
            "cut.m4a": complete[: len(complete) // 2],
        }
    )
    expected = ["خالی است", "صدا یا ویدیو نیست", "صدا ندارد", "نیمه‌کاره"]
    expect(tab("#jobs small")).to_contain_text(expected)
    tab("#settings summary").click()
    tab("#hotwords").fill("Москва")
    tab.choose_files({"talk.wav": make_audio()})
    expect(tab.get_notice("hotwords")).to_contain_text("Москва")
    expect(tab("#library")).to_be_hidden()
    tab("#hotwords").fill("مسکو")
    expect(tab.get_notice("hotwords")).to_be_hidden()
    tab("#jobs .retry").last.click()
    expect(tab("#status")).to_have_text(DONE)
    server.set_limits(monkeypatch, upload_bytes=1000)
    tab.choose_files({"large.wav": make_audio(1)})
    expect(tab("#jobs small").last).to_contain_text("حجم فایل")


def test_a_job_stopped_by_double_click_can_be_resumed(tab, scripted):
    scripted.hang(after=12)
    tab.choose_files({"talk.wav": make_audio(30), "next.wav": make_audio(3)})
    expect(tab.sentences).to_have_count(3)
    tab("#jobs .cancel").last.click()
    tab("#stop").dblclick()
    expect(tab("#status")).to_have_text(UNFINISHED)
    expect(tab("#jobs li")).to_have_count(0)
    scripted.unblocked.set()
    tab.correct(0, "درود")
    tab("#resume").click()
    expect(tab("#status")).to_have_text("اصلاح‌شده")
    assert tab.download("text").splitlines() == ["درود", *get_sentence_texts(10)[1:]]
    expect(tab("#entries li")).to_have_count(1)


def test_double_click_on_stop_cancels_one_job_and_cancel_all_the_rest(tab, scripted):
    scripted.hang()
    tab.choose_files({name: make_audio(3) for name in ("a.wav", "b.wav", "c.wav")})
    tab("#stop").dblclick(delay=100)
    expect(tab("#jobs bdi")).to_have_text(["b.wav", "c.wav"])
    tab("#cancel-all").click()
    expect(tab("#queue")).to_be_hidden()
    expect(tab("#activity")).to_be_hidden()
    scripted.unblocked.set()
    tab.transcribe()
    expect(tab("#entries li")).to_have_count(1)


def test_failed_and_cut_off_files_are_marked_in_a_narrow_window(tab):
    tab.page.set_viewport_size({"width": 360, "height": 640})
    complete = make_audio(15, "mp3", "libmp3lame")
    tab.choose_files({"empty.wav": b"", "good.wav": make_audio(3), "cut.mp3": complete[: len(complete) // 2]})
    expect(tab("#entries small").first).to_contain_text("فایل نیمه‌کاره")
    expect(tab("#jobs .failed")).to_be_in_viewport()
    tab("#entries .summary").last.click()
    expect(tab("#back")).to_have_text("۱")


def test_a_retried_file_opens_in_a_narrow_window_despite_an_earlier_failure(tab):
    tab.page.set_viewport_size({"width": 360, "height": 640})
    tab("#settings summary").click()
    tab("#hotwords").fill("Москва")
    tab.choose_files({"empty.wav": b"", "talk.wav": make_audio(3)})
    expect(tab("#jobs .failed")).to_have_count(2)
    tab("#hotwords").fill("")
    tab("#jobs .retry").last.click()
    expect(tab("#text")).to_be_visible()
    expect(tab("#back")).to_have_text("۱")


def test_offline_downloads_work_and_the_queue_waits(tab, server, scripted):
    tab.transcribe()
    server.stop()
    assert tab.download("text").splitlines() == get_sentence_texts(5)
    assert tab.download("srt").startswith(
        f"\ufeff1\n00:00:00,500 --> 00:00:02,500\n\u202b{get_sentence_texts(1)[0]}\u202c\n\n2\n"
    )
    assert get_sentence_texts(1)[0] in tab.download("docx").decode()
    tab.choose_files({"later.wav": make_audio(3)})
    expect(tab.get_notice("server")).to_contain_text("قطع")
    with run_server(scripted, port=server.port):
        expect(tab("#entries li")).to_have_count(2)
        expect(tab.get_notice("server")).to_be_hidden()


def test_slow_export_shows_a_notice_and_failed_export_falls_back_to_text(tab):
    pending_routes = []
    tab.transcribe()
    tab.page.route("**/export", lambda route: pending_routes.append(route))
    tab("#download").click()
    with tab.page.expect_download() as download_info:
        tab("[data-format=docx]").click()
        expect(tab.get_notice("download")).to_contain_text("در حال آماده شدن")
        pending_routes[0].abort()
    assert get_sentence_texts(1)[0] in download_info.value.path().read_text(encoding="utf-8")


def test_missing_and_invalid_api_keys_are_reported(context, scripted):
    with run_server(scripted, API_KEY) as server:
        tab = Tab(context, server.url)
        tab.choose_files({"talk.wav": make_audio(3)})
        expect(tab("#unlock")).to_be_visible()
        for key in ("کلید", API_KEY):
            expect(tab.get_notice("key")).to_be_visible(visible=key == API_KEY)
            tab("#key").fill(key)
            tab.press("Enter")
        expect(tab("#status")).to_have_text(DONE)
        tab("#record").click()
        expect(tab("#entries li")).to_have_count(2)


def test_punctuation_setting_is_hidden_without_a_text_encoder(context, server, scripted):
    scripted.decoder.text_encoder = None
    tab = Tab(context, server.url)
    tab.transcribe()
    tab("#settings summary").click()
    expect(tab("#digits")).to_be_visible()
    expect(tab("#punctuation")).to_be_hidden()


def test_a_script_is_aligned(tab):
    for script in ("متن غلط", "متن خودم.\nبا ۲ جمله!"):
        tab("#have-script").click()
        tab.choose_files({"talk.wav": make_audio(6)}, "#script-media")
        tab("#script-text").fill(script)
        tab("#align").click()
    expect(tab.sentences).to_have_text(script.splitlines())
    expect(tab("#jobs small")).to_have_text(["فایل متن خوانده نشد. متن ساده، ورد یا زیرنویس بدهید."])


def test_the_script_dialog_takes_drops_and_uses_the_latest_text(tab, tmp_path):
    (tmp_path / "talk.wav").write_bytes(make_audio(3))
    (tmp_path / "old.txt").write_text("متن قدیمی.", encoding="utf-8")
    tab("#have-script").click()
    tab.drop_paths(tmp_path / "old.txt", tmp_path / "talk.wav")
    expect(tab("#script label button")).to_have_text(["talk.wav", "old.txt"])
    tab("#script [data-closes]").click()
    tab("#have-script").click()
    tab("#script-text").fill("متن تازه.")
    tab("#align").click()
    expect(tab.sentences).to_have_text(["متن تازه."])
    expect(tab("#entries li")).to_have_count(1)


def test_playable_videos_are_not_transcoded(context, server):
    # Chromium can report no decoded audio bytes at the first frame. This makes it do so every time.
    context.add_init_script(
        "Object.defineProperty(HTMLMediaElement.prototype, 'webkitAudioDecodedByteCount', {value: 0})"
    )
    tab, urls = Tab(context, server.url), []
    tab.page.on("request", lambda request: urls.append(request.url))
    for name, codecs in [("film.mp4", ("mp4", "aac", "libx264")), ("film.webm", ("webm", "libopus"))]:
        tab.transcribe(make_video(*codecs), name)
        tab.wait_until("video.readyState > 1")
        tab.get_word(1, 0).click()
        tab.wait_until("video.currentTime > 3.6 && !video.muted")
    assert f"{server.url}/transcribe" in urls and f"{server.url}/sound" not in urls


def test_video_shows_cues_and_unsupported_audio_is_transcoded(tab):
    for name, data, player in [
        ("film.webm", make_video("webm", "libopus"), "video"),
        ("dolby.mkv", make_video("matroska", "ac3"), "sound"),  # the browser shows this one, but silently
        ("note.wma", make_video("asf", "wmav2", None), "sound"),
    ]:
        tab.transcribe(data, name)
        tab.wait_until(f"{player}.readyState > 1")
        tab.get_word(2, 0).click()
        tab.wait_until(f"{player}.currentTime > 6.6")
        expect(tab("#picture")).to_be_visible(visible=name != "note.wma")
        if name != "note.wma":
            tab.wait_until(f"cue.textContent === '{get_sentence_texts(3)[2]}' && video.currentTime > 6.4")


def test_a_reattached_file_is_verified(context, server):
    context.add_init_script(
        "if (navigator.storage) navigator.storage.estimate = async () => ({quota: 1000, usage: 0})"
    )
    tab = Tab(context, server.url)
    tab.transcribe()
    tab.reload()
    expect(tab("#attach")).to_be_visible()
    tab.choose_files({"talk.wav": make_audio(pitch=0.2)}, "#attached")
    expect(tab.get_notice("player")).to_contain_text("همان فایل نیست")
    tab.choose_files({"renamed.wav": make_audio()}, "#attached")
    expect(tab("#video")).to_have_js_property("duration", 15)
    expect(tab.get_notice("player")).to_be_hidden()


def test_a_backup_restores_everything(tab, browser, server):
    tab.transcribe(make_audio(6), "گفت‌وگو.wav")
    tab.transcribe(make_audio(3), "گفت‌وگو.mp3")
    tab.correct(0, "درود بر شما")
    path = tab.click_to_download("#back-up-all").path()
    with zipfile.ZipFile(path) as backup:
        assert backup.testzip() is None
        assert (backup.read("گفت‌وگو.mp3"), backup.read("گفت‌وگو (2).wav")) == (make_audio(3), make_audio(6))
        assert read_script(backup.read("گفت‌وگو.srt")).text == "درود بر شما"
    with browser.new_context() as other_context:
        other_tab = Tab(other_context, server.url)
        other_tab.choose_files({"backup.zip": path.read_bytes()})
        expect(other_tab("#entries bdi")).to_have_text(["گفت‌وگو.mp3", "گفت‌وگو.wav"])
        expect(other_tab(".typed")).to_have_text(["درود", "بر", "شما"])
        expect(other_tab("#video")).to_have_js_property("duration", 3)


def test_real_speech_is_corrected_and_its_backup_becomes_training_data(
    context, recognizer, dev_clips, cli, tmp_path
):
    texts, clips = zip(*dev_clips[3:8], strict=True)
    with run_server(recognizer) as server:
        tab = Tab(context, server.url)
        tab.transcribe(encode_audio(np.concatenate([np.pad(clip, 8000) for clip in clips])), "گفت‌وگو.wav")
        for index in reversed(range(tab.sentences.count())):  # the first sentence gets all the text
            tab.correct(index, "" if index else " ".join(texts))
        tab.click_to_download("#back-up-all").save_as(tmp_path / "saved.zip")
    status, _, messages = cli("data", "align", tmp_path / "saved.zip", "--out", tmp_path / "out")
    assert status == 0, messages
    training_text = " ".join(clip.text for clip in read_manifest(tmp_path / "out/train.tsv"))
    assert sum(text.removesuffix(".") in training_text for text in texts) >= 3
