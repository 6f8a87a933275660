"""Print what `app.admin` says of a store, with a line for each record: `python listing.py URL`."""

import sys

import attrs
import msgspec
from depot.generated import App

with App(sys.argv[1]) as app:
    admin = app.admin
    batches = admin.batches.list_sync()
    listing = {
        "jobs": admin.list_sync(limit=None),
        "batches": batches,
        "graphs": [admin.batches.graph_sync(batch.id) for batch in batches],
        "triggers": [
            attrs.asdict(trigger, filter=lambda field, _: not field.name.startswith("_"))
            for trigger in admin.triggers.list_sync()
        ],
        "failures": admin.failures_sync(),
    }
for kind, records in listing.items():
    for record in records:
        print(msgspec.json.encode([kind, record]).decode())
