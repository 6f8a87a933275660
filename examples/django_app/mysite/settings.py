"""SQLite, or PostgreSQL if PGDATABASE is set (with libpq's other variables, such as PGHOST)."""

import os
from pathlib import Path

BASE_DIR = Path(__file__).resolve().parent.parent
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
SECRET_KEY = "only for this example"
ROOT_URLCONF = "tickets.views"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = ["tickets", "handloom.django"]
MIDDLEWARE = ["handloom.django.ScopeMiddleware", "tickets.views.identify_tenant"]

if name := os.environ.get("PGDATABASE"):
    DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": name}}
else:
    DATABASES = {
        "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": BASE_DIR / "tickets.db"}
    }
