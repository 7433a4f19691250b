"""Cuts a failing graph down to a few nodes."""


def smaller_graphs(graph):
    """The boldest cuts come first."""
    names = [node.name for node in graph.nodes]
    for name in names:
        if [name] != graph.outputs:
            yield graph.pruned([name])
    for name in graph.outputs if len(graph.outputs) > 1 else []:
        yield graph.pruned([each for each in graph.outputs if each != name])
    for name in reversed(names):
        if name not in graph.outputs:
            yield graph.pruned(graph.outputs, without=[name])


def shrink(graph, still_fails):
    """Returns a graph that fails, and of which no single cut does."""
    while smaller := next(filter(still_fails, smaller_graphs(graph)), None):
        graph = smaller
    return graph
