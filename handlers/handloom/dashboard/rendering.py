"""Turns what a view found into a page or into JSON."""

import json
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from handloom._util import times_in_words
from handloom._util.text import inert, plural
from handloom.admin import display
from handloom.admin.actions import CHANGES
from handloom.admin.as_json import contents, indented, plain
from handloom.dashboard import charts, graph, wording
from handloom.stores.records import STATES


def _finalize(value: object) -> object:
    # Markup, a subclass of str, is ours; the text inside it has been through here already.
    return inert(value, multiline=True) if type(value) is str else value


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("handloom.dashboard"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_finalize,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(charts=charts, lay_out=graph.lay_out, CHANGES=CHANGES, STATES=STATES)
_templates.filters.update(
    absolute=times_in_words.absolute,
    call_seconds=display.call_seconds,
    call_title=display.call_title,
    clock_time=wording.clock_time,
    contents=contents,
    duration=wording.duration,
    in_numbers=display.in_numbers,
    indented=indented,
    job_state=display.job_state,
    percent=wording.percent,
    plural=plural,
    rate=wording.rate,
    relative=times_in_words.relative,
    share_done=display.share_done,
    span=times_in_words.span,
    whole_error=display.whole_error,
    number="{:,}".format,
)


def link(request: Request, path: str, /, **query: object) -> str:
    """Our own address for a path, under whatever prefix we are mounted at."""
    prefix = request.scope.get("root_path", "").rstrip("/")
    given = {key: value for key, value in query.items() if value is not None}
    return quote(prefix + path) + (f"?{urlencode(given, doseq=True)}" if given else "")


def as_html(request: Request, page: str, content: dict[str, Any]) -> Response:
    template = _templates.get_template(f"{page}.html")
    return HTMLResponse(template.render(content, link=partial(link, request)))


def as_json(content: dict[str, Any]) -> Response:
    return Response(json.dumps(plain(content)), media_type="application/json")
