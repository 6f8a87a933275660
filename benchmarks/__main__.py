"""Run the benchmarks named as arguments, or all of them, one at a time and each in a process."""

import os
import subprocess
import sys

BESIDE_PEERS = ["dispatch", "serializers", "stores", "long_transaction", "sustained", "steps"]
ALONE = [
    "transactions",
    "crowd",
    "interfaces",
    "store_features",
    "generator",
    "plugin",
    "gaps",
]

# Users run with cached bytecode, and without it every command's time is mostly the compiler's.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
for name in sys.argv[1:] or BESIDE_PEERS + ALONE:
    print(f"\n=== {name} ===", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
