"""Django's Tasks framework on Handloom's store and workers."""
