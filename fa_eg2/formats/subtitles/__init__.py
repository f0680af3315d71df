"""Reading, writing and re-timing SRT, WebVTT and ASS files."""
