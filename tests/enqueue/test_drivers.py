"""The less common ways in which an application holds its connection."""

from contextlib import closing

import psycopg
import pytest
import sqlalchemy
from sqlalchemy.orm import Session

from handloom import ConfigError, Every
from tests.enqueue.test_transactions import DJANGO


@pytest.fixture
def app(open_app, postgres_url):
    return open_app(postgres_url)


@pytest.fixture
def engine(postgres_url, request):
    driver = getattr(request, "param", "psycopg")
    engine = sqlalchemy.create_engine(postgres_url.replace(":", f"+{driver}:", 1))
    yield engine
    engine.dispose()


def stored(app):
    return sorted(job.preview.strip('"') for job in app.admin.list_sync())


@pytest.mark.parametrize("engine", ["psycopg2"], indirect=True)
def test_psycopg2_serves_by_itself_and_under_sqlalchemy(app, engine):
    greet = app.jobs.greet
    with closing(engine.raw_connection()) as pooled, Session(engine) as session:
        for own, name in [(pooled.driver_connection, "raw"), (session, "session")]:
            for end in (own.rollback, own.commit):
                with app.scope() as scope:
                    scope.use_connection(own)
                    first = greet.enqueue_sync(f"{name} 100%s é", unique=name)
                    greet.enqueue_many_sync([name] * 2, after=first)
                    greet.add_trigger_sync(name, Every("1h"), input=name)
                end()
        session.execute(sqlalchemy.text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
        session.execute(sqlalchemy.text("SELECT 1"))
        greet.enqueue_sync("unseen", unique="key")
        with pytest.raises(sqlalchemy.exc.OperationalError, match="could not serialize"):
            greet.enqueue_sync("mine", unique="key", connection=session)
        session.commit()
    each = ["raw", "raw", "raw 100%s é", "session", "session", "session 100%s é"]
    assert stored(app) == [*each, "unseen"]


def test_psycopg2_serves_under_django(project, app, postgres_url):
    options = psycopg.conninfo.conninfo_to_dict(postgres_url)
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname")}
    # Django takes psycopg2 only if it cannot import psycopg.
    script = DJANGO.replace(
        "greet = App(",
        "sys.modules['psycopg'] = None\n"
        "assert connection.Database.__name__ == 'psycopg2'\n"
        "del sys.modules['psycopg']\n"
        "greet = App(",
    ).format(package=project.package, databases={"default": database | {"OPTIONS": options}})
    finished = project.run("python", "-c", script, postgres_url)
    assert finished.returncode == 0, finished.stderr
    assert stored(app) == ["async", "autocommit", "outer 100%s"]


def test_a_session_with_several_binds_writes_to_the_one_that_is_the_store(app, engine):
    other = sqlalchemy.create_engine("sqlite://")
    logs, orders = (sqlalchemy.Table(name, sqlalchemy.MetaData()) for name in ("logs", "orders"))
    for default in (None, other):
        with Session(default, binds={logs: other, orders: engine}) as session:
            for name, end in [("undone", session.rollback), ("kept", session.commit)]:
                app.jobs.greet.enqueue_sync(name, connection=session)
                end()
    other.dispose()
    assert stored(app) == ["kept", "kept"]
    with pytest.raises(ConfigError, match="no default bind"):
        app.jobs.greet.enqueue_sync("lost", connection=Session())


@pytest.mark.parametrize("engine", ["psycopg", "psycopg2"], indirect=True)
def test_a_two_phase_sessions_job_waits_for_the_second_phase(app, engine):
    with Session(engine, twophase=True) as session:
        app.jobs.greet.enqueue_sync("prepared", unique="key", connection=session)
        session.prepare()
        assert stored(app) == []
        session.commit()
    assert stored(app) == ["prepared"]


def test_pipeline_mode_is_refused_by_name_and_the_transaction_goes_on(app, postgres_url):
    with psycopg.connect(postgres_url) as own:
        with own.pipeline(), pytest.raises(ConfigError, match="pipeline mode"):
            app.jobs.greet.enqueue_sync("inside", connection=own)
        app.jobs.greet.enqueue_sync("after", connection=own)
    assert stored(app) == ["after"]
