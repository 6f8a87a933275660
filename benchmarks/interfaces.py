"""Each kind of job through each way in, small and large: from the call to the job's start.

The worker is a `handloom worker` with its supervisor, and HTTP is a FastAPI route under uvicorn.
"""

import asyncio
import importlib
import json
import os
import secrets
import socket
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import httpx

from benchmarks.harness import ROUNDS, generated_project
from benchmarks.store_features import stores

SOURCE = """
import time
import pydantic
from handloom import Injected, job, step
from ways.generated import Steps

class Line(pydantic.BaseModel):
    sku: str
    quantity: int
    tags: list[str]

class Cart(pydantic.BaseModel):
    lines: list[Line]

def report() -> None:
    with open("starts", "w") as pipe:
        print(time.monotonic(), file=pipe)

@job
async def function(cart: Cart) -> None:
    report()

@job
def blocking(cart: Cart) -> None:
    report()

@job(expires="1h", rate="1000/s")
async def limited(cart: Cart) -> None:
    report()

@step
async def check(cart: Cart) -> int:
    return len(cart.lines)

@job
async def stepped(cart: Cart, steps: Injected[Steps]) -> None:
    await steps.check(cart)
    report()
"""
API = """
from fastapi import FastAPI
from handloom.fastapi import setup
from ways.generated import App
from ways.jobs import Cart

app, api = App(), FastAPI()
setup(api, app)

@api.post("/{name}")
async def start(name: str, cart: Cart) -> str:
    return (await getattr(app.jobs, name).enqueue(cart)).id
"""
JOBS = {
    "function": "an async function",
    "blocking": "a sync function",
    "limited": "with a rate and an expiry",
    "stepped": "after one step",
}
LINES = {"100 B": 1, "100 KB": 1000}


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen([sys.executable, "-m", *arguments], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def new_cart(lines):
    word = partial(secrets.token_hex, 10)
    return {
        "lines": [{"sku": word(), "quantity": n, "tags": [word(), word()]} for n in range(lines)]
    }


def ways_in(app, loop, client):
    Cart = importlib.import_module("ways.jobs").Cart

    def command(name, cart):
        arguments = ["handloom", "enqueue", name, json.dumps({"cart": cart})]
        subprocess.run([sys.executable, "-m", *arguments], check=True, capture_output=True)

    return {
        "sync": lambda name, cart: getattr(app.jobs, name).enqueue_sync(Cart(**cart)),
        "async": lambda name, cart: loop.run(getattr(app.jobs, name).enqueue(Cart(**cart))),
        "HTTP": lambda name, cart: client.post(f"/{name}", json=cart).raise_for_status(),
        "command": command,
    }


def milliseconds(enqueue, name, lines, starts, samples):
    waits = []
    for _ in range(samples):
        cart = new_cart(lines)
        time.sleep(0.01)
        start = time.monotonic()
        enqueue(name, cart)
        waits.append(float(starts.readline()) - start)
    return statistics.median(waits) * 1000


def measure(url):
    os.environ["HANDLOOM_STORE"] = url
    with ExitStack() as stack:
        enter = stack.enter_context
        app = enter(importlib.import_module("ways.generated").App())
        starts = enter(os.fdopen(os.open("starts", os.O_RDWR)))
        enter(running("handloom", "worker", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        listener = enter(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        options = ["--fd", str(listener.fileno()), "--log-level", "error"]
        enter(running("uvicorn", "api:api", *options, pass_fds=[listener.fileno()]))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        client = enter(httpx.Client(base_url=address, timeout=30, trust_env=False))
        ways = ways_in(app, enter(asyncio.Runner()), client)
        print(f"  {'':<36}" + "".join(f"{way:>10}" for way in ways))
        for name, title in JOBS.items():
            for size, lines in LINES.items():
                print(f"  {title + ', ' + size:<36}", end="")
                for way, enqueue in ways.items():
                    samples = ROUNDS if way == "command" else 5 * ROUNDS
                    print(f"{milliseconds(enqueue, name, lines, starts, samples):>10.1f}", end="")
                print(flush=True)


def main():
    with generated_project("ways", SOURCE) as root, stores() as kinds:
        (root / "api.py").write_text(API)
        os.chdir(root)
        os.mkfifo("starts")
        for kind, new_url in kinds.items():
            print(f"\n{kind}: milliseconds from the call to the job's start")
            measure(new_url())


if __name__ == "__main__":
    main()
