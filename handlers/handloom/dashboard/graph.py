"""Places a batch's jobs in columns, each to the right of all that it waits for."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from statistics import fmean
from typing import NamedTuple

from handloom.stores.operations.inspecting.outline import Node, Outline

WIDTH, HEIGHT = 176, 48
_COLUMN, _ROW, _MARGIN = WIDTH + 60, HEIGHT + 14, 6


class Box(NamedTuple):
    node: Node
    x: int
    y: int


class Arrow(NamedTuple):
    path: str
    when: str | None


class Drawing(NamedTuple):
    width: int
    height: int
    boxes: list[Box]
    arrows: list[Arrow]
    box_width: int = WIDTH
    box_height: int = HEIGHT


def lay_out(graph: Outline) -> Drawing:
    parents: dict[str, list[str]] = {node.id: [] for node in graph.nodes}
    for parent, child in graph.edges:
        if parent in parents and child in parents:
            parents[child].append(parent)
    depth: dict[str, int] = {}
    for job in _in_order(parents):
        depth[job] = max((depth[parent] + 1 for parent in parents[job]), default=0)
    columns: dict[int, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        columns[depth[node.id]].append(node)

    rows = max(map(len, columns.values()), default=1)
    boxes: dict[str, Box] = {}
    for column, nodes in sorted(columns.items()):
        # A job that sits level with its parents crosses the fewest arrows.
        nodes.sort(key=lambda node: fmean([boxes[each].y for each in parents[node.id]] or [0]))
        top = _MARGIN + (min(rows, 9) - min(len(nodes), 9)) * _ROW // 2
        for row, node in enumerate(nodes):
            boxes[node.id] = Box(node, _MARGIN + column * _COLUMN, top + row * _ROW)
    return Drawing(
        width=max((box.x for box in boxes.values()), default=0) + WIDTH + _MARGIN,
        height=max((box.y for box in boxes.values()), default=0) + HEIGHT + _MARGIN,
        boxes=list(boxes.values()),
        arrows=[_arrow(boxes[p], boxes[child]) for child in parents for p in parents[child]],
    )


def _in_order(parents: dict[str, list[str]]) -> list[str]:
    """Jobs never wait in a circle, but folds of them can. Such a circle loses an arrow."""
    while True:
        try:
            return list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            *_, parent, child = error.args[1]
            parents[child].remove(parent)


def _arrow(parent: Box, child: Box) -> Arrow:
    x1, y1, x2, y2 = parent.x + WIDTH, parent.y + HEIGHT // 2, child.x, child.y + HEIGHT // 2
    middle = (x1 + x2) // 2
    head = "m-6 -4l6 4l-6 4"
    return Arrow(f"M{x1} {y1}C{middle} {y1} {middle} {y2} {x2 - 8} {y2}h7{head}", child.node.when)
