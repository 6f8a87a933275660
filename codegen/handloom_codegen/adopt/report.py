"""What a conversion did and left, for people and for programs."""

from collections.abc import Iterator

from handloom._util.text import plural
from handloom_codegen.adopt.plan import Plan
from handloom_codegen.adopt.tasks import Remark, Task
from handloom_codegen.output import Change


def as_data(plan: Plan) -> dict[str, object]:
    return {
        "converted": [{**_described(task), "job": task.job_name} for task in plan.converted],
        "left": [
            {**_described(x), "file": x.left.file, "line": x.left.line, "reason": x.left.text}
            for x in plan.left
            if x.left
        ],
        "notes": [note._asdict() for note in plan.notes],
        "files": sorted(file.shown for file in plan.files),
        "next": list(_next_steps(plan)),
    }


def as_lines(plan: Plan, *, is_written: bool) -> Iterator[str]:
    count, total = len(plan.converted), len(plan.converted) + len(plan.left)
    if not total:
        yield f"Found no {plan.choices.library.title()} task to convert."
        return
    verb = "Converted" if is_written else "Would convert"
    yield f"{verb} {count} of {plural(total, 'task')}, in {plural(len(plan.files), 'file')}."
    sections = {
        "Converted": [f"{task.dotted} -> {task.job_name}" for task in plan.converted],
        "Left": [f"{_place(x.left)}: {x.name}: {x.left.text}" for x in plan.left if x.left],
        "To look at": [f"{_place(note)}: {note.text}" for note in plan.notes],
        "Next": [line for step in _next_steps(plan) for line in step.splitlines()],
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", f"{title}:", *(f"  {line}" for line in lines))


def as_diff(plan: Plan) -> Iterator[str]:
    for file in sorted(plan.files, key=lambda each: each.shown):
        old, new = (each.decode(file.tree.encoding) for each in (file.content, plan.files[file]))
        yield from Change(file.shown, old if file.path.exists() else None, new).diff()


def _described(task: Task) -> dict[str, object]:
    line = task.file.line(task.function)
    return {"name": task.name, "task": task.message_name, "file": task.file.shown, "line": line}


def _place(remark: Remark) -> str:
    return f"{remark.file}:{remark.line}" if remark.line else remark.file


def _next_steps(plan: Plan) -> Iterator[str]:
    if not plan.converted:
        return
    app, library = plan.app, plan.choices.library.title()
    yield "Run `handloom generate`, then your formatter, type checker and tests."
    if app.advice:
        yield app.advice
    if any(each.name == "Json" for task in plan.converted for each in task.imports):
        yield "Json refuses a UUID, a date, a Decimal or a tuple; annotate parameters that get one."
    if plan.choices.on_celery:
        yield f"Deploy Celery's workers first, started with `--include {app.module}`."
        yield "Messages that are already queued, and those from beat, then run as the new jobs."
        return
    yield f"Start `handloom worker --app {app.module}:{app.name}`; these jobs now go to its store."
    yield f"Messages already queued need the old code: keep a {library} worker on it for them."
    if plan.choices.library == "celery":
        yield "Schedules kept in a database, and other services that send by name, were not seen."
