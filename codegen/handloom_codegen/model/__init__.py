"""What the generator and the mypy plugin both know about a program.

A front end supplies `facts` about definitions, spelt with `refs`, `types` and `values`. `classes`,
`records`, `enums` and `subtyping` interpret them, and the rules turn them into a `Program`.
"""
