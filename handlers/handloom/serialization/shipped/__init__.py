"""The cattrs hooks that come with Handloom. A module is imported only once a job stores its types.

Each has a converter of its own, so that it never replaces a hook of the application's.
`handloom_codegen.shapes.known` lists the types, and what each is stored as.
"""
