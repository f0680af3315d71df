"""Input latency of the page with a three-hour transcript, in Chromium. `--picture` writes docs/page.png."""

import argparse
import json
import random
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import cycle, repeat
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    DEV,
    ROOT,
    concatenate_clips,
    generate_silence,
    print_table_header,
    print_table_row,
    start_server,
    write_wav,
)
from playwright.sync_api import Page, expect, sync_playwright

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.data.manifest import read_manifest
from fa_eg2.model.directory import SPEAKER_HEAD_FILE, ModelDirectory
from fa_eg2.training.data.espeak import synthesize_speech

DURATION_SECONDS, WORD_SECONDS, LOW_CONFIDENCE_FRACTION = 3 * 3600, 0.33, 0.15
SCREENSHOT_TURNS = (  # model-written
    "سلام، خیلی خوش آمدید. شما از چه سالی این کتابخانه را اداره می‌کنید؟",
    "من نزدیک به دوازده سال است که اینجا کار می‌کنم. روزهای اول فقط یک اتاق کوچک داشتیم.",
    "امروز بیشتر چه کسانی به سراغ شما می‌آیند؟ بچه‌ها هم کتاب می‌خوانند؟",
    "بله، بیشتر مهمان‌های ما جوان هستند. هر هفته برای آنها یک برنامه داریم.",
)
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--no-first-run"]

# Records the latency from each key press or click to the next rendered frame.
TIME_INPUT = """
window.latencies = [];
for (const type of ["keydown", "click"]) addEventListener(type, ({timeStamp}) =>
    requestAnimationFrame(() => setTimeout(() => latencies.push(performance.now() - timeStamp))), true);
"""
NEXT_FRAME = "new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"
TIME_FRAME = f"""async (move) => {{
    const [text, startTime] = [document.getElementById("text"), performance.now()];
    text.scrollTop = (text.scrollTop + move) % (text.scrollHeight - text.clientHeight);
    await {NEXT_FRAME};
    latencies.push(performance.now() - startTime);
}}"""


def generate_sentences() -> Iterator[dict[str, Any]]:
    """Yield a fast three-speaker conversation as stored sentence records."""
    rng, seconds, speaker = random.Random(0), 0.0, 1
    for clip in cycle(read_manifest(DEV)):
        words = []
        for text in clip.text.split():
            uncertain = (
                {"confidence": 0.5, "alternatives": ["دیگر"]}
                if rng.random() < LOW_CONFIDENCE_FRACTION
                else {}
            )
            words.append(
                {"text": text, "start": seconds, "end": seconds + WORD_SECONDS, "confidence": 1} | uncertain
            )
            seconds += WORD_SECONDS
        if seconds > DURATION_SECONDS:
            return
        yield {"words": words, "speaker": speaker}
        seconds, speaker = seconds + 0.3, rng.choice([speaker, speaker, 1, 2, 3])


def measure_latencies(page: Page, directory: Path) -> None:
    sentences, audio_path = (
        list(generate_sentences()),
        write_wav(directory / "talk.wav", generate_silence(1), DURATION_SECONDS),
    )
    entry = {
        "name": "talk",
        "created": 0,
        "finished": True,
        "speakerNames": {},
        "media": {"name": audio_path.name},
    }
    backup = {"format_version": 1, "audioName": audio_path.name, "entry": entry, "sentences": sentences}
    (directory / "talk.fa-eg2").write_text(json.dumps(backup))
    page.set_input_files("#file", [directory / "talk.fa-eg2", audio_path])
    expect(page.locator("#player")).to_be_visible()
    is_saving = "import('./static/state/library.js').then((library) => library.hasUnsavedWork())"
    while page.evaluate(is_saving):
        page.wait_for_timeout(100)
    page.wait_for_timeout(3000)  # until the audio is stored

    session = page.context.new_cdp_session(page)

    def get_cpu_ms() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(1000 * item["value"] for item in metrics if item["name"] == "ThreadTime")

    def measure_action(name: str, action: Callable[[int], object], repeat_count: int) -> None:
        page.evaluate("latencies.length = 0")
        before = get_cpu_ms()
        for index in range(repeat_count):
            action(index)
            page.evaluate(NEXT_FRAME)
        latencies = page.evaluate("latencies")
        print_table_row(
            name,
            round(np.median(latencies)),
            round(max(latencies)),
            round((get_cpu_ms() - before) / repeat_count),
        )

    start_time = time.perf_counter()
    page.reload()
    page.wait_for_selector("#paragraphs .words")
    reload_ms = round(1000 * (time.perf_counter() - start_time))
    session.send("Performance.enable")
    page.evaluate(TIME_INPUT)
    expect(page.locator("#player")).to_be_visible()
    words = sum(len(item["words"]) for item in sentences)
    print_table_header(
        f"{words:,} words in {len(sentences):,} sentences", "To the next frame, median ms", "Worst", "CPU ms"
    )
    print_table_row("reload the page", reload_ms, "", "")
    press, query = page.keyboard.press, "دریافت کردم"
    measure_action("scroll by 120 pixels", lambda _: page.evaluate(TIME_FRAME, 120), 100)
    measure_action("jump far", lambda _: page.evaluate(TIME_FRAME, 31_337), 20)
    page.focus("#text")
    measure_action("next doubtful word", lambda _: press("n"), 20)
    measure_action("take an alternative and go on", lambda index: press("1n"[index % 2]), 20)
    measure_action("open a sentence", lambda _: press("Enter"), 1)
    measure_action("type a letter", lambda index: press("abc "[index % 4]), 40)
    press("Enter")
    measure_action("undo", lambda _: press("Control+z"), 10)
    press("ArrowLeft")
    measure_action("split or join a sentence", lambda index: press("sm"[index % 2]), 10)
    press("Control+f")

    def type_query_character(index: int) -> None:
        """Use the DevTools protocol, since Playwright cannot press Persian keys."""
        session.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": query[index], "text": query[index]})

    measure_action("type a letter of a search", type_query_character, len(query))
    measure_action("next match", lambda _: press("Enter"), 20)
    page.fill("#replacement", "گرفتم")
    page.focus("#replace-all")
    measure_action("replace all", lambda _: press("Enter"), 1)


def trim_silence(samples: Floats) -> Floats:
    """Remove leading and trailing silence, which would make every clip a paragraph."""
    loud_indexes, margin = np.flatnonzero(np.abs(samples) > 0.1 * np.abs(samples).max()), SAMPLE_RATE // 3
    return samples[max(loud_indexes[0] - margin, 0) : loud_indexes[-1] + margin]


def take_screenshot(page: Page, directory: Path) -> None:
    """Capture the shipped model's transcript of a dialogue between two synthetic voices."""
    turns = [
        synthesize_speech(text, np.random.default_rng(index % 2))
        for index, text in enumerate(SCREENSHOT_TURNS)
    ]
    samples, _ = concatenate_clips([*map(trim_silence, turns)], repeat(0.6))
    page.click("#settings summary")
    page.select_option(
        "#speakers", "2" if SPEAKER_HEAD_FILE in ModelDirectory.open(None).checksums else "none"
    )
    page.set_input_files("#file", write_wav(directory / "گفت‌وگو.wav", samples))
    expect(page.locator("#status")).to_have_text("آماده است")
    page.click("#settings summary")
    for word in reversed(
        page.locator(".low-confidence").all()
    ):  # leave the last word that has alternatives open
        page.keyboard.press("Escape")
        word.click()
        if page.locator("#alternatives button").count():
            break
    page.wait_for_timeout(3000)  # while it plays
    page.mouse.move(0, 0)
    page.screenshot(path=ROOT / "docs/page.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", action="store_true")
    is_screenshot = parser.parse_args().picture
    expect.set_options(timeout=120_000)
    with (
        start_server(["--no-transcript-dir"]) as (url, _),
        tempfile.TemporaryDirectory() as directory,
        sync_playwright() as playwright,
    ):
        context = playwright.chromium.launch_persistent_context(  # on-disk storage, as in normal use
            Path(directory, "profile"),
            executable_path=shutil.which("chromium"),
            args=CHROMIUM_FLAGS,
            viewport={"width": 1100, "height": 680},
            device_scale_factor=1.5 if is_screenshot else 1,
        )
        context.set_default_timeout(120_000)
        (page := context.pages[0]).goto(url)
        (take_screenshot if is_screenshot else measure_latencies)(page, Path(directory))
        context.close()


if __name__ == "__main__":
    main()
