"""Draw docs/performance.svg from the first table of docs/performance.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
ROW = re.compile(r"^\| ([^|]+) \|.*\| \**([\d.]+)x\** \| ([\d.]+)x \|$", re.MULTILINE)


def main():
    rows = ROW.findall((DOCS / "performance.md").read_text("utf-8"))[::-1]
    names = [name for name, _, _ in rows]
    ratios = [float(ratio) for _, ratio, _ in rows]
    targets = [float(target) for _, _, target in rows]
    colours = ["#2f7d5b" if r >= t else "#c98a2b" for r, t in zip(ratios, targets, strict=True)]

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "handloom"})
    figure, axes = plt.subplots(figsize=(8, 0.3 * len(rows) + 1), layout="constrained")
    axes.barh(names, ratios, color=colours)
    axes.scatter(targets, names, marker="|", s=200, color="black", label="target", zorder=3)
    for name, ratio, target in zip(names, ratios, targets, strict=True):
        axes.text(max(ratio, target) * 1.05, name, f"{ratio:g}x", va="center")
    axes.set_xscale("log")
    axes.set_xticks([1, 2, 5, 10, 20], ["1x", "2x", "5x", "10x", "20x"])
    axes.set(xlim=(0.5, 30), xlabel="Times as fast as the peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
