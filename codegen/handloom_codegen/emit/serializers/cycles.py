"""Finds the definitions that refer to each other, and so must share a module."""

from collections.abc import Iterator, Mapping, Sequence


def components(edges: Mapping[str, Sequence[str]]) -> Iterator[list[str]]:
    """The strongly connected components of a graph, each after those that it leads to.

    Edges that leave the graph are ignored. This is Gabow's algorithm, without recursion.
    """
    position: dict[str, int] = {}
    open_nodes: list[str] = []
    starts: list[int] = []
    done: set[str] = set()
    trail = [("", iter(edges))]
    while trail:
        node, targets = trail[-1]
        target = next((each for each in targets if each in edges and each not in done), None)
        if target is None:
            trail.pop()
            if trail and starts[-1] == position[node]:
                component = open_nodes[starts.pop() :]
                del open_nodes[position[node] :]
                done.update(component)
                yield sorted(component)
        elif target in position:
            while starts[-1] > position[target]:
                starts.pop()
        else:
            position[target] = len(open_nodes)
            starts.append(len(open_nodes))
            open_nodes.append(target)
            trail.append((target, iter(edges[target])))
