"""Draw the plot in docs/ from the figures that `budgets.py --save` keeps."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import EngFormatter, NullFormatter

HERE = Path(__file__).parent
# Published MNIST figures, as (size, accuracy in percent).
PEERS = {
    "luts": {
        "DWN": [(692, 97.1), (1413, 97.9), (4082, 98.3)],
        "NeuraLUT-Assemble": [(5070, 97.9)],
        "TreeLUT": [(4478, 96.6)],
    },
    "gates": {
        "LILogicNet": [(4000, 97.96), (8000, 98.45), (32000, 98.95)],
        "difflogic": [(48000, 97.69), (384000, 98.47)],
        "LogicTreeNet": [(147000, 98.46), (1270000, 99.35)],
    },
}
TITLES = {"luts": "Six-input LUTs", "gates": "Two-input gates"}


def plot_mnist():
    results = json.loads((HERE / "budgets.json").read_text()).values()
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    for panel, (unit, peers) in zip(panels, PEERS.items(), strict=True):
        ours = [each for each in results if (each["data"], each["unit"]) == ("mnist", unit)]
        ours = [each for each in ours if not each["options"]]
        points = sorted((each["size"], each["accuracy"]) for each in ours if not each["seed"])
        panel.plot(*zip(*points, strict=True), "o-", color="black", label="learnsynth")
        others = [(each["size"], each["accuracy"]) for each in ours if each["seed"]]
        if others:
            panel.plot(
                *zip(*others, strict=True), "o", color="black", mfc="none", label="other seeds"
            )
        for name, points in peers.items():
            panel.plot(*zip(*points, strict=True), "s--", markersize=4, label=name)
        panel.set(xscale="log", xlabel=TITLES[unit])
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.xaxis.set_minor_formatter(EngFormatter(sep="") if unit == "luts" else NullFormatter())
        panel.tick_params(which="minor", labelsize=7)
        panel.grid(alpha=0.3)
        panel.legend(fontsize=8)
    panels[0].set_ylabel("MNIST test accuracy, %")
    return figure


def main():
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "learnsynth"})
    path = HERE.parent / "docs" / "accuracy-against-size.svg"
    plot_mnist().savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    main()
