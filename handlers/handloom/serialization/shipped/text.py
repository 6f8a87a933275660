"""Hooks for any class that is built from its own `str`, as addresses and URLs are."""

import cattrs

converter = cattrs.Converter()
converter.register_unstructure_hook_func(lambda _: True, str)
converter.register_structure_hook_func(lambda _: True, lambda text, cls: cls(text))
