# Linux runs all the checks. Windows and macOS run what a user does, and the tests that need no torch.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y espeak-ng ffmpeg
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0  # the privacy tests use a network namespace
      - run: .ci/run

  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      FA_EG2_CACHE: ${{ github.workspace }}/../کاربر/cache  # as under a Persian user name
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -e ".[test]"
      - run: fa-eg2 download
      - run: python .ci/transcribe_sample.py
      - run: pytest
