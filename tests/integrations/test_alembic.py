from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, create_engine

from handloom.alembic import include_name


def test_autogenerate_sees_the_applications_tables_alone(project, store_url):
    with project.App(store_url) as app:
        app.jobs.onboard.enqueue_sync(1)
    engine = create_engine(store_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.connect() as connection:
        connection.exec_driver_sql("CREATE TABLE orders (id integer)")
        context = MigrationContext.configure(connection, opts={"include_name": include_name})
        changes = compare_metadata(context, MetaData())
    engine.dispose()
    assert [(change, table.name) for change, table in changes] == [("remove_table", "orders")]
