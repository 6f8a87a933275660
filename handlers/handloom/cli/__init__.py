"""The `handloom` command: a table of verbs, each imported only when it is run."""

from handloom.cli.group import Verb, VerbGroup

_BUILD = "handloom_codegen.commands"

main = VerbGroup(
    "handloom",
    help="Typed handlers and durable background jobs.",
    sections={
        "Build": {
            "init": Verb(f"{_BUILD}.init", "Set up Handloom in an existing project."),
            "adopt": Verb(f"{_BUILD}.adopt", "Convert Celery tasks or Dramatiq actors to jobs."),
            "generate": Verb(f"{_BUILD}.generate", "Write the App, invokers and schedulers."),
            "check": Verb(f"{_BUILD}.check", "Check that a worker would start; made for CI."),
            "compat": Verb(f"{_BUILD}.compat", "Check that queued jobs survive this version."),
            "schema": Verb(f"{_BUILD}.schema", "Print a job's JSON Schema."),
            "client": Verb(f"{_BUILD}.client", "Write a package that enqueues another app's jobs."),
            "explain": Verb(f"{_BUILD}.explain", "Show a handler's pipeline and dependencies."),
        },
        "Run": {
            "worker": Verb("handloom.cli.worker", "Run jobs."),
            "enqueue": Verb("handloom.cli.enqueue", "Enqueue one job, or a file of them."),
            "migrate": Verb("handloom.cli.migrate", "Create or upgrade the store's tables."),
        },
        "Operate": {
            "jobs": Verb("handloom.cli.jobs", "List, show, retry, cancel and delete jobs."),
            "triggers": Verb("handloom.cli.triggers", "List, pause, resume and run triggers."),
            "queues": Verb("handloom.cli.queues", "List, pause and resume queues."),
            "health": Verb("handloom.cli.health", "Check the store; made for probes."),
            "dashboard": Verb("handloom.cli.dashboard", "Serve the dashboard."),
            "completion": Verb("handloom.cli.completion", "Print the shell completion script."),
        },
    },
)
