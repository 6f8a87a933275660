"""Plans the modules of the `serializers` package, and writes its index.

Each definition gets a module of its own, so that a job imports only the classes that it stores.
Those that refer to each other share one, so that imports form no cycle. So do those at the top of
a very long chain, whose imports would exhaust the stack.
"""

import pickle
from collections import defaultdict

from msgspec import msgpack

from handloom.staleness.interface import INTERFACE
from handloom_codegen.cache import Cache, digest
from handloom_codegen.contracts import document
from handloom_codegen.contracts.fingerprints import fingerprints
from handloom_codegen.contracts.model import Contracts
from handloom_codegen.emit.layout import Sections
from handloom_codegen.emit.serializers.build_styles import build_style
from handloom_codegen.emit.serializers.cycles import components
from handloom_codegen.emit.serializers.definitions import DefinitionWriter
from handloom_codegen.emit.serializers.roots import Roots
from handloom_codegen.emit.serializers.shapes import LOCALS, ShapeWriter
from handloom_codegen.emit.serializers.symbols import Symbols, stem_of
from handloom_codegen.emit.source import Module, Names, file_stem, runtime
from handloom_codegen.emit.text import call, literal
from handloom_codegen.model.payloads import function_behind
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import Instance, Type, plain
from handloom_codegen.program import Handler
from handloom_codegen.shapes.model import Record, Shape, names_in
from handloom_codegen.wiring.plan import Plan

_LONGEST_CHAIN = 24
"""How many modules may import each other in a row, each taking several frames of the stack."""

_WRITTEN = msgpack.Decoder(tuple[str, dict[str, Symbols]])


class SerializerEmitter:
    def __init__(self, plan: Plan, cache: Cache) -> None:
        program, package = plan.program, plan.package
        self._cache = cache
        self._sections = Sections(program)
        self._package = f"{package}.serializers"
        self._shapes = program.shapes
        self._contracts = Contracts.of(plan)
        self._fingerprints = fingerprints(self._contracts)
        self._types = self._contracts.types
        self._styles = {
            name: build_style(program.catalog, program.shapes.definitions[name])
            for name in self._types
        }
        self._file_names = Names(["register", "index"])
        self._texts: dict[str, str] = {}
        self._keys: dict[str, bytes] = {}
        self._symbols: dict[str, Symbols] = {}
        self._roots = Roots(self._shapes.definitions, self._symbols, self._write_root)

        edges = {name: names_in(each) for name, each in self._types.items()}
        heights: dict[str, int] = {}
        shared = None
        for names in components(edges):
            height = 1 + max((heights.get(x, 0) for name in names for x in edges[name]), default=0)
            heights |= dict.fromkeys(names, height)
            if height > _LONGEST_CHAIN:
                shared = shared or _module(self._claim("deep"), "each deeply nested type")
                # A long chain counts towards the limit on nesting, as a recursive type does.
                self._write_definitions(shared, names, is_recursive=True)
            else:
                self._write_component(names, [used for name in names for used in edges[name]])
        if shared:
            self._texts[shared.name] = shared.render()

    def serializer(self, type_: Type) -> Ref:
        """Where to import the serializer of a job's payload, result, snapshot or data field."""
        return self._roots.serializer(self._shapes.of(type_), type_)

    def contract(self, job: Handler) -> str:
        """The fingerprint of what a job or a step stores."""
        return self._fingerprints[job.name]

    def files(self) -> dict[str, str]:
        """The text of each file, by its path in the output package."""
        return {
            "serializers/__init__.py": self._index().render(),
            **{f"serializers/{file_stem(name)}.py": text for name, text in self._texts.items()},
            document.FILE_NAME: document.dumps(self._contracts, self._sections.homes),
        }

    def _claim(self, stem: str) -> str:
        return f"{self._package}.{self._file_names.claim(stem_of(stem))}"

    def _write_root(self, shape: Shape, type_: Type) -> Ref:
        module = _module(self._claim(f"value_{shape}"), str(plain(type_)))
        shapes = ShapeWriter(module, self._shapes.definitions, self._symbols)
        ref = Ref(module.name, module.names.claim("SERIALIZER"))
        shapes.serializer(ref, shape, type_)
        shapes.finish()
        self._texts[module.name] = module.render()
        return ref

    def _write_component(self, names: list[str], uses: list[str]) -> None:
        """Write the module of some definitions, or take it from an earlier run.

        Its text depends only on its name, its definitions and the modules that they use, so those
        make the cache key. They are pickled, and never loaded, because a pickle omits no field.
        """
        module_name = self._claim(names[0])
        definitions = [(self._shapes.definitions[name], self._styles[name]) for name in names]
        below = [self._keys.get(name) for name in uses]
        key = b"serializers" + digest(pickle.dumps((module_name, names, definitions, below)))
        self._keys |= dict.fromkeys(names, key)

        def write() -> bytes:
            module = _module(module_name, names[0])
            self._write_definitions(module, names, is_recursive=names[0] in uses)
            return msgpack.encode((module.render(), {name: self._symbols[name] for name in names}))

        self._texts[module_name], symbols = _WRITTEN.decode(self._cache.remember(key, write))
        self._symbols |= symbols

    def _write_definitions(self, module: Module, names: list[str], *, is_recursive: bool) -> None:
        shapes = ShapeWriter(module, self._shapes.definitions, self._symbols)
        DefinitionWriter.write_together(shapes, names, self._styles, is_recursive=is_recursive)
        shapes.finish()

    def _index(self) -> Module:
        module = Module(self._package, "The serializers of all that jobs store, loaded on demand.")
        by_class = defaultdict(list)
        for name, definition in self._types.items():
            if isinstance(definition, Record) and isinstance(definition.type, Instance):
                if function_behind(definition.type.ref):
                    continue  # No job data can hold a function's parameters.
                ref = self._symbols[name].serializer
                by_class[definition.type.ref.fullname].append(f"{file_stem(ref.module)}:{ref.name}")
        entries = {name: f"{literal(name)}: {literal(' '.join(x))}" for name, x in by_class.items()}
        arguments = ["__name__", self._sections.mapping(entries), f"interface={INTERFACE}"]
        index = call(f"index = {module.use(runtime('Index'))}", arguments)
        module.add(index, "", "register = index.register")
        return module


def _module(name: str, subject: str) -> Module:
    # A Literal's text may hold anything, even the end of a docstring.
    doc = ascii(f"How {subject} is stored.")[1:-1].replace('"', '\\"')
    return Module(name, doc, LOCALS)
