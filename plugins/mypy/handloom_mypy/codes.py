"""Handloom's codes as mypy's. Making them registers them, for `--disable-error-code`."""

from mypy.errorcodes import ErrorCode

from handloom_codegen.diagnostics import Code

ERROR_CODES = {code: ErrorCode(code.value, "See Handloom's docs", "Handloom") for code in Code}
