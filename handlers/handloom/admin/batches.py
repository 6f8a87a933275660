"""`app.admin.batches`. Every method has a `_sync` twin."""

from handloom.admin.twins import OnStore, twins
from handloom.stores.operations.graphs import batches


class Batches(OnStore):
    get, get_sync = twins(batches.get)
    list, list_sync = twins(batches.latest)
    graph, graph_sync = twins(batches.graph)
    cancel, cancel_sync = twins(batches.cancel, writes=True)
