"""The admin topic's queries, some of which have blanks for conditions and order."""

from functools import lru_cache

from handloom.stores.engine.queries import Queries, Query

sql = Queries("admin")


@lru_cache(maxsize=256)
def filled(template: Query, **fragments: str) -> Query:
    """Fill in a query's blanks, with fragments of our own and never with a user's text."""
    query = Query(template.name)
    query.text = {dialect: text.format(**fragments) for dialect, text in template.text.items()}
    return query
