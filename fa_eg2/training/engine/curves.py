"""Plotting training curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fa_eg2._io.files import write_atomically

CURVES_FILE = "curves.png"
_PANELS = {"training loss": {"train_loss": "loss"}, "dev errors, %": {"dev_wer": "WER", "dev_cer": "CER"}}


def draw_curves(histories: Mapping[str, Sequence[Mapping[str, float]]], path: Path) -> None:
    """Plot one row of panels for each network. A dotted line marks the selected epoch."""
    figure = Figure((9, 3 * len(histories)), layout="constrained")
    rows = figure.subplots(len(histories), len(_PANELS), squeeze=False)
    for row, (name, history) in zip(rows, histories.items(), strict=True):
        epochs = [metrics["epoch"] for metrics in history]
        best = min(reversed(history), key=lambda metrics: metrics["dev_cost"])
        for axes, (title, labels) in zip(row, _PANELS.items(), strict=True):
            for key, label in labels.items():
                axes.plot(epochs, [metrics[key] for metrics in history], ".-", label=label)
            axes.axvline(best["epoch"], color="grey", linestyle=":", label="kept")
            axes.set(title=f"{name.capitalize()}: {title}", xlabel="epoch", ylim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axes.legend()
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path)
