"""Alembic finds the plugin through Handloom's entry points, so reinstall after changing those."""

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import Column, Integer, MetaData, Table, create_engine

from handloom.alembic import include_name, plugin


def test_autogenerate_sees_the_applications_tables_alone(project, store_url):
    def changes(metadata, **options):
        found = compare_metadata(MigrationContext.configure(connection, opts=options), metadata)
        return [(change, table.name) for change, table in found]

    with project.App(store_url) as app:
        app.jobs.onboard.enqueue_sync(1)
    engine = create_engine(store_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.connect() as connection:
        connection.exec_driver_sql("CREATE TABLE orders (id integer)")
        assert changes(MetaData()) == [("remove_table", "orders")]

        no_plugin = ["alembic.autogenerate.*", "~alembic.autogenerate.handloom"]
        by_hand = changes(MetaData(), autogenerate_plugins=no_plugin, include_name=include_name)
        assert by_hand == [("remove_table", "orders")]

        models = MetaData()
        Table("handloom_notes", models, Column("id", Integer)).create(connection)
        assert changes(models, include_name=lambda name, *_: name != "orders") == []
    engine.dispose()


def test_the_plugin_is_also_the_collection_that_older_versions_expect():
    assert list(plugin) == [plugin]
