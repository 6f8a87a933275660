"""The charts of docs/performance.md. As a program, it draws that page's first table."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
ROW = re.compile(r"^\| ([^|]+) \|.*\| \**([\d.]+)x\** \| ([\d.]+)x \|$", re.MULTILINE)


def save(figure, name):
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "handloom"}):
        figure.savefig(DOCS / name, metadata={"Date": None, "Creator": None})


def draw_sustained(series):
    figure, panels = plt.subplots(1, 3, figsize=(9, 3.4), layout="constrained")
    titles = ["Median wait, ms", "99th percentile, ms", "Tables and indexes, MB"]
    for name, points in series.items():
        seconds, *columns = zip(*points, strict=True)
        colour = "#2f7d5b" if name.startswith("Handloom") else "#c98a2b"
        for axes, column in zip(panels, columns, strict=True):
            axes.plot(seconds, column, "--" if "away" in name else "-", color=colour, label=name)
    for axes, title in zip(panels, titles, strict=True):
        axes.set(title=title, xlabel="Seconds", ylim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(panels[0].lines, series, frameon=False, loc="outside lower center", ncols=4)
    save(figure, "sustained.svg")


def main():
    rows = ROW.findall((DOCS / "performance.md").read_text("utf-8"))[::-1]
    names = [name for name, _, _ in rows]
    ratios = [float(ratio) for _, ratio, _ in rows]
    targets = [float(target) for _, _, target in rows]
    colours = ["#2f7d5b" if r >= t else "#c98a2b" for r, t in zip(ratios, targets, strict=True)]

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
    save(figure, "performance.svg")


if __name__ == "__main__":
    main()
