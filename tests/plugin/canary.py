"""A mypy plugin that reports what `handloom_mypy.internals` sees at each use of `watch`."""

from mypy.nodes import FuncDef
from mypy.plugin import Plugin

from handloom_mypy import internals


class Canary(Plugin):
    def get_additional_deps(self, file):
        if file.fullname == "library" and not internals.HAS_MODULE_HOOK:
            internals.add_probe(file)
            internals.add_probe(file)
        return []

    def get_method_hook(self, fullname):
        return self.on_probe if fullname == internals.PROBE else None

    def get_function_hook(self, fullname):
        return self.on_watch if fullname == "library.watch" else None

    def report_config_data(self, ctx):
        if ctx.id == "library" and not ctx.is_check and internals.HAS_MODULE_HOOK:
            self.hide(self._modules["library"])

    def on_probe(self, ctx):
        self.hide(internals.file_of(internals.checker_of(ctx.api)))
        return ctx.default_return_type

    def hide(self, file):
        print("analysed", file.fullname)
        internals.hide_text(file, "caf\xe9\x00", self._modules["builtins"])

    def on_watch(self, ctx):
        checker = internals.checker_of(ctx.api)
        internals.add_dependency(checker, "distant")
        place = internals.place_of(ctx.context, ctx.args)
        if internals.applies_decorator(ctx.args):
            print("decorator", type(place).__name__, place.line)
        elif internals.ignores_errors(checker):
            print("ignored", internals.file_of(checker).fullname)
        else:
            print("inferred", internals.inferred_type(checker, ctx.args[0][0]))
            print("functions", len(internals.enclosing_functions(checker)))
            parts = internals.get_subexpressions(ctx.args[0][0])
            print("parts", *(type(each).__name__ for each in parts))
            print("hidden", ascii(internals.hidden_text(self._modules["library"])))
            names = internals.lookup_fully_qualified("library.Point", self._modules).node.names
            print("replaced", f"__lt__{internals.REPLACED}" in names)
            body = internals.file_of(checker).names["Local"].node.defn.defs.body
            methods = [each for each in body if isinstance(each, FuncDef)]
            print("written", *(each.name for each in methods if internals.is_written(each)))
        return ctx.default_return_type


def plugin(version):
    return Canary
