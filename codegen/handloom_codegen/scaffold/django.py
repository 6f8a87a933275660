"""Give a Django project the module that connects its App."""

import re
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from handloom._util.project import Project
from handloom_codegen.dotted import sibling

_SETTINGS_NAME = re.compile(r"""DJANGO_SETTINGS_MODULE["'][\s\],=]+["']([\w.]+)["']""")

_MODULE = '''\
"""The project's Handloom App, which keeps its jobs in Django's database."""

{imports}from handloom.django import connect

from {output} import App

{default}app = connect(App())
'''


class AppModule(NamedTuple):
    path: Path
    text: str
    reference: str
    """The App, as `module:name`."""
    advice: str


def app_module(project: Project) -> AppModule | None:
    """The module to write beside the output, or None if this is no Django project."""
    scripts = (folder / "manage.py" for folder in (project.root, *project.import_roots))
    texts = (path.read_text("utf-8", "replace") for path in scripts if path.is_file())
    script = next((text for text in texts if "django" in text), None)
    if script is None:
        return None
    folder = project.output_dir.parent
    names = chain(["main", "handloom_app"], (f"handloom_app{n}" for n in count(2)))
    name = next(x for x in names if not ((folder / x).exists() or (folder / f"{x}.py").exists()))
    module = sibling(project.output_package, name)
    named = _SETTINGS_NAME.search(script)
    # As in wsgi.py, so that `handloom check` and `handloom worker` run without manage.py.
    default = f'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "{named[1]}")\n\n' if named else ""
    imports = "import os\n\n" if named else ""
    text = _MODULE.format(imports=imports, default=default, output=project.output_package)
    advice = (
        f"Add to {named[1] if named else 'your settings'}:\n"
        '    INSTALLED_APPS = [*INSTALLED_APPS, "handloom.django"]\n'
        '    MIDDLEWARE = ["handloom.django.ScopeMiddleware", *MIDDLEWARE]\n'
        f'    HANDLOOM_APP = "{module}:app"'
    )
    return AppModule(folder / f"{name}.py", text, f"{module}:app", advice)
