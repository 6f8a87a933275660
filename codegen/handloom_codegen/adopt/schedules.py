"""Literal schedules, as `cron=`."""

import re
from datetime import timedelta

import libcst as cst

from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.settings import Settings
from handloom_codegen.adopt.syntax import UNKNOWN, entries, keywords, last_name, quoted
from handloom_codegen.adopt.tasks import Obstacle, Task

_CRONTAB = ("minute", "hour", "day_of_week", "day_of_month", "month_of_year")
_TIMEDELTA = ("days", "seconds", "microseconds", "milliseconds", "minutes", "hours", "weeks")
_BY_HAND = "; with --engine celery it stays with beat"


def convert_beat(task: Task, settings: Settings, file: File, entry: cst.CSTNode) -> None:
    """Move an entry of `beat_schedule` to its task's decorator."""
    given, element = entries(entry) or {}, file.parents[entry]
    blocks = (each for each in file.ancestors(entry) if isinstance(each, cst.IndentedBlock))
    if "schedule" not in given or not isinstance(element, cst.DictElement) or next(blocks, None):
        raise Obstacle(file, entry, f"its beat schedule is built at run time{_BY_HAND}")
    for name, node in given.items():
        if name not in ("task", "schedule") and task.codebase.value(file, node):
            raise Obstacle(file, node, f"its beat entry has {name}{_BY_HAND}")
    if "cron" in task.job_options:
        raise Obstacle(file, entry, f"it has more than one beat entry{_BY_HAND}")

    schedule = given["schedule"]
    if task.codebase.name_of(file, schedule) == "celery.schedules.crontab":
        zone = settings.get("timezone", None) or settings.get("time_zone", "UTC")
        if not isinstance(zone, str):
            raise Obstacle(file, schedule, f"beat's time zone is computed{_BY_HAND}")
        _schedule(task, quoted(_crontab(task, file, schedule)), zone)
    else:
        _schedule(task, f"{task.ours('Every')}({_interval(task, file, schedule)})", "UTC")
    task.edit(file, element, lambda _: cst.RemoveFromParent())
    task.note(file, entry, "this entry is now cron=, which the Celery engine refuses")


def convert_periodic(task: Task) -> list[str]:
    """Convert the actor's option that holds periodiq's or APScheduler's cron, and name it."""
    for name, node in task.options.items():
        maker = task.codebase.name_of(task.file, node)
        if maker.startswith(("periodiq.cron", "apscheduler.triggers.cron.CronTrigger")):
            _schedule(task, quoted(_periodic(task, node)), "UTC")
            task.note(task.file, node, "cron= is read in UTC; add tz= if the scheduler's differed")
            return [name]
    return []


def _schedule(task: Task, cron: str, zone: str) -> None:
    task.job_options["cron"] = cron
    if zone != "UTC":
        task.job_options["tz"] = quoted(zone)
    task.job_options["overlap"] = '"concurrent"'  # No tick waited for the one before it.


def _arguments(
    task: Task, file: File, call: cst.BaseExpression, names: tuple[str, ...]
) -> dict[str, object]:
    args = call.args if isinstance(call, cst.Call) else ()
    found = {k: task.codebase.value(file, node) for k, node in keywords(call, *names).items()}
    if UNKNOWN in found.values() or not set(found) <= set(names) or any(x.star for x in args):
        raise Obstacle(file, call, "its schedule is computed, or has options that cron= lacks")
    return found


def _crontab(task: Task, file: File, call: cst.BaseExpression) -> str:
    given = _arguments(task, file, call, _CRONTAB)
    minute, hour, weekday, day, month = (_field(given.get(name, "*")) for name in _CRONTAB)
    if "*" not in (day, weekday):
        reason = f"beat wants both the day and the weekday to match, and cron either{_BY_HAND}"
        raise Obstacle(file, call, reason)
    return f"{minute} {hour} {day} {month} {weekday}"


def _field(value: object) -> str:
    if isinstance(value, list | tuple | set):
        return ",".join(map(str, sorted(value)))
    return str(value).replace(" ", "")


def _interval(task: Task, file: File, node: cst.BaseExpression) -> str:
    value = task.codebase.value(file, node)
    if task.codebase.name_of(file, node) == "datetime.timedelta":
        given = _arguments(task, file, node, _TIMEDELTA)
        value = timedelta(**{k: float(str(x)) for k, x in given.items()}).total_seconds()
    if not isinstance(value, int | float):
        raise Obstacle(file, node, f"its beat schedule is computed{_BY_HAND}")
    units = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))
    whole = (f'"{int(value // size)}{unit}"' for unit, size in units if value % size == 0)
    return next(whole, str(value))


def _periodic(task: Task, call: cst.BaseExpression) -> str:
    if last_name(call) == "CronTrigger":
        # It has no positional fields in use, and those below the smallest given are at their least.
        given = _arguments(task, task.file, call, ("day_of_week", "hour", "minute"))
        weekday = _field(given.get("day_of_week", "*"))
        if len(given) == len(keywords(call)) > 0 and re.fullmatch(r"\*|[a-z,]+", weekday):
            hour = given.get("hour", "*" if "minute" in given else 0)
            return f"{_field(given.get('minute', 0))} {_field(hour)} * * {weekday}"
    else:
        fields = str(_arguments(task, task.file, call, ("expression",)).get("expression")).split()
        # APScheduler counts weekdays from Monday, and cron from Sunday.
        if len(fields) == 5 and (last_name(call) == "cron" or fields[4] == "*"):
            return " ".join(fields)
    raise task.obstacle(call, "its schedule may mean something else as a cron expression")
