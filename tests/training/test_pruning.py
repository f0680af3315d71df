import numpy as np
import torch

from fa_eg2 import Recognizer
from fa_eg2.data.feature_cache import read_split
from fa_eg2.encoders.embeddinggemma.pruning import load_pruning_mask, save_pruning_mask
from fa_eg2.encoders.registry import open_encoder, resolve_spec
from fa_eg2.evaluation.metrics.scores import compute_scores
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.training.compression.pruning import select_pruned_units
from fa_eg2.training.export.onnx_export import load_character_model
from tests.training.recipes import CLIPS, RECIPE, write_recipe


def test_units_are_pruned_from_the_blocks_with_the_lowest_cost():
    order = np.stack([np.arange(256), np.arange(256)[::-1]])
    costs = np.stack([np.arange(256) * 100.0 + 300, np.arange(256.0)])
    mask = select_pruned_units(order, costs, 0.5)
    assert np.flatnonzero(mask[0]).tolist() == [*range(64)]
    assert np.flatnonzero(~mask[1]).tolist() == [*range(64)]  # no block is pruned entirely


def test_selected_units_cause_less_error_than_a_shifted_mask(cli, tmp_path, monkeypatch, dev_clips):
    recipe, mask_path = write_recipe(tmp_path), tmp_path / "units.npz"
    command = "prune", "--config", recipe, "--out", mask_path, "--share", 0.25, "--seconds", 24
    assert cli(*command)[0] == 0
    assert "exists and is kept" in cli(*command)[2]
    mask, values = map(np.array, zip(*load_pruning_mask(mask_path), strict=True))
    assert mask.mean() == 0.25

    save_pruning_mask(np.roll(mask, 1, axis=1), values, tmp_path / "others.npz")
    unpruned = open_encoder(resolve_spec()).encode(speech := dev_clips[0][1])
    monkeypatch.setenv("FA_EG2_CACHE", str(tmp_path / "cache"))
    selected, control = (
        open_encoder(resolve_spec(pruning_mask=file)).encode(speech)
        for file in (mask_path, tmp_path / "others.npz")
    )
    assert np.square(selected - unpruned).mean() < np.square(control - unpruned).mean() / 2


def test_recipe_caches_distils_and_exports_with_a_pruning_mask(cli, tmp_path):
    shipped, short = ModelDirectory.open(), {"epochs": 1, "learning_rate": 1e-5}
    recipe = write_recipe(
        tmp_path,
        skipped_units=str(shipped.pruning_mask_path),
        reader=shipped.reader,
        letters=short | {"start_from": str(shipped.path), "distil_steps": 40},
        words=RECIPE["words"] | short,
    )
    status, _, err = cli("train", "--config", recipe)
    assert status == 0, err
    recognizer = Recognizer.from_pretrained(tmp_path / "model", use_lm=False, decoder="letters")
    assert (
        recognizer.reader.directory.pruning_mask_path.read_bytes() == shipped.pruning_mask_path.read_bytes()
    )
    assert compute_scores([CLIPS[0].text], [recognizer.transcribe(CLIPS[0].path).text]).cer < 50

    unpruned, pruned = (
        torch.tensor(read_split(tmp_path / name / "train", spec).examples[0].features)[None].float()
        for name, spec in (("cache_fa/.whole", resolve_spec()), ("cache_fa", recognizer.encoder.spec))
    )
    before, after = (load_character_model(shipped) for _ in range(2))
    after.load_state_dict(torch.load(next(tmp_path.glob("runs/distilled-*/letters.pt"))))
    errors = [
        (layers(pruned)[0].exp() - before(unpruned)[0].exp()).square().sum() for layers in (before, after)
    ]
    assert errors[1] < errors[0] / 2
