# The generator reads the types of installed packages, so it runs in the project's own
# environment and not in one that pre-commit builds.
- id: handloom-generate
  name: handloom generate
  description: Regenerate Handloom's output, and fail if a declaration is wrong.
  entry: handloom generate
  language: system
  pass_filenames: false
  # Deleting a module changes the output too, and pre-commit lists no deleted file.
  always_run: true
- id: handloom-check
  name: handloom check
  description: Fail if Handloom's output is stale, or a worker would not start.
  entry: handloom check
  language: system
  pass_filenames: false
  always_run: true
