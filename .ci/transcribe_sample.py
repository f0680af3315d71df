"""Fail unless the installed command gets the words of the sample right. Arguments go to the command."""

import subprocess
import sys
from pathlib import Path

sample = Path(__file__).parents[1] / "sample_fa.wav"
command = [sys.executable, "-I", "-m", "fa_eg2", "transcribe", sample, "--no-punctuation", *sys.argv[1:]]
stdout = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
if "سلام من هر روز کتاب می‌خوانم" not in stdout:
    sys.exit(f"wrong words: {stdout!a}")
