"""Shards, a real local Ray cluster and two gloo ranks give what one process gives."""

import json
import shutil
import subprocess
import time

import psutil
import pytest
import torch

from tests.helpers import build_command, run_command
from tests.training.recipes import CLIPS, RECIPE, write_recipe

EXACT = {"precision": "float32", "warmup_steps": 5, "learning_rate": 0.003, "patience": 99}
SHORT = {
    "letters": EXACT | {"epochs": 12, "batch_frames": 200},
    "words": EXACT | {"epochs": 2, "sentences_per_epoch": 100, "batch_frames": 500, "sampled_words": 20},
}


def wait_until(condition, process):
    while not (result := condition()):
        assert process.poll() is None, "the process exited before the condition held"
        time.sleep(0.01)
    return result


def read_shards(directory):
    return {path.name: path.read_bytes() for path in directory.glob("cache_fa/*/*.npy")}


def load_best_weights(directory):
    return [torch.load(path, weights_only=True)["best"] for path in sorted(directory.glob("runs/*.pt"))]


@pytest.fixture(scope="module")
def single_process_run(tmp_path_factory):
    recipe = write_recipe(tmp_path_factory.mktemp("alone"), **SHORT)
    run_command("train", "--config", recipe, "--threads", 1)
    return recipe.parent


@pytest.fixture
def fresh_run(single_process_run, tmp_path):
    """A copy of the recipe with only the word embeddings cached."""
    shutil.copytree(
        single_process_run, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("runs", "model")
    )
    for name in [*RECIPE["speech"], "noise"]:
        shutil.rmtree(tmp_path / "cache_fa" / name)
    return tmp_path


@pytest.fixture
def recordings(tmp_path):
    """Recordings with colliding output names, and one file that is not audio."""
    for index in range(70):
        shutil.copy(CLIPS[index % 4].path, tmp_path / f"{index // 2:02}.{('wav', 'WAV')[index % 2]}")
    (tmp_path / "broken.wav").write_text("no sound")
    return sorted(tmp_path.iterdir())


def test_two_ranks_train_what_one_process_trains(single_process_run, fresh_run):
    launcher = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d")
    launcher += ("--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
    run_command("train", "--config", fresh_run / "recipe.yaml", launcher=launcher, GLOO_SOCKET_IFNAME="lo")
    assert read_shards(fresh_run) == read_shards(single_process_run)
    expected, actual = (
        json.loads((directory / "model/metrics.json").read_bytes())
        for directory in (single_process_run, fresh_run)
    )
    for name in ("letters", "words"):
        losses = [
            [epoch_metrics["train_loss"] for epoch_metrics in metrics[name]] for metrics in (expected, actual)
        ]
        assert losses[1] == pytest.approx(losses[0], rel=1e-3)
    assert actual["test"] == expected["test"]
    torch.testing.assert_close(
        load_best_weights(fresh_run), load_best_weights(single_process_run), atol=5e-3, rtol=0
    )


def test_killed_process_resumes_to_the_same_model(single_process_run, fresh_run):
    arguments = ("train", "--config", fresh_run / "recipe.yaml", "--threads", 1)
    with subprocess.Popen(build_command(*arguments), stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: list(fresh_run.glob("runs/letters-*.pt")), process)
        process.kill()
    messages = run_command(*arguments)[1]
    assert "Letters, epoch 1/" not in messages
    assert "Letters, epoch 12/" in messages
    for name in ("letters.onnx", "words.onnx", "model.json"):
        assert (fresh_run / "model" / name).read_bytes() == (single_process_run / "model" / name).read_bytes()


def test_shards_fill_one_cache(single_process_run, fresh_run, cli):
    assert "left to the others" in cli("cache", "--config", fresh_run / "recipe.yaml", "--shard", "1/2")[2]
    assert 0 < len(read_shards(fresh_run)) < len(read_shards(single_process_run))
    assert cli("cache", "--config", fresh_run / "recipe.yaml", "--shard", "2/2")[0] == 0
    assert read_shards(fresh_run) == read_shards(single_process_run)
    assert len(list(fresh_run.glob("cache_fa/*/index.json"))) == len(
        list(single_process_run.glob("cache_fa/*/index.json"))
    )


@pytest.mark.parametrize("first_shard", [0, 1])
def test_shards_write_the_files_that_one_job_writes(recordings, tmp_path, cli, first_shard):
    cli("transcribe", *recordings[:6], "--output-dir", tmp_path / "whole")
    for index in (2, 0, 1):
        cli(
            "transcribe",
            *recordings[:6],
            "--output-dir",
            tmp_path / "shared",
            "--shard",
            f"{first_shard + index}/3",
        )
    unsharded, sharded = (
        {path.name: path.read_bytes() for path in tmp_path.glob(f"{n}/*.txt")} for n in ("whole", "shared")
    )
    assert len(unsharded) == 6
    assert sharded == unsharded


def run_and_kill_worker(*arguments):
    """Runs a command on a Ray cluster of its own, and kills a worker of it in the middle of a task."""

    def find_busy_worker():
        for child in psutil.Process(process.pid).children(recursive=True):
            try:
                if "MapWorker" in " ".join(child.cmdline()) and child.memory_info().rss > 450e6:
                    return child
            except psutil.Error:
                continue

    command_line = build_command(*arguments, "--ray", "local")
    with subprocess.Popen(command_line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        wait_until(find_busy_worker, process).kill()
        stdout, stderr = process.communicate()
    return process.returncode, stdout, stderr


def test_ray_transcribes_each_file_once_when_a_worker_dies(recordings, cli):
    status, stdout, stderr = run_and_kill_worker("transcribe", *recordings, "--format", "jsonl")
    assert (status, stdout) == cli("transcribe", *recordings, "--format", "jsonl")[:2]
    assert "70 transcribed, 1 failed" in stderr


def test_ray_caches_the_same_features_when_a_worker_dies(single_process_run, fresh_run):
    status, _, stderr = run_and_kill_worker("cache", "--config", fresh_run / "recipe.yaml")
    assert status == 0, stderr
    assert read_shards(fresh_run) == read_shards(single_process_run)
