"""`app.admin.batches`. Every method has a `_sync` form."""

from handloom.admin.methods import StoreApi, async_and_sync
from handloom.stores.operations import batches


class Batches(StoreApi):
    get, get_sync = async_and_sync(batches.get)
    list, list_sync = async_and_sync(batches.latest)
    graph, graph_sync = async_and_sync(batches.graph)
    cancel, cancel_sync = async_and_sync(batches.cancel, writes=True)
