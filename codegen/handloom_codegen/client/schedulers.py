"""The client's scheduler for each job, and the binding behind it."""

from handloom.declarations.names import attribute_name
from handloom.declarations.policy import JobPolicy
from handloom_codegen.client.bounds import bounded
from handloom_codegen.client.classes import Classes, typed_dict
from handloom_codegen.client.serializers import Serializers
from handloom_codegen.contracts.model import JobContract
from handloom_codegen.emit.bindings import data_field, stored_arguments
from handloom_codegen.emit.serializers.shapes import UNSET
from handloom_codegen.emit.source import Module, Names, runtime
from handloom_codegen.emit.text import bracketed, call, indent, literal
from handloom_codegen.model.refs import Ref
from handloom_codegen.program import RUN_TIME_QUEUE, pascal_case
from handloom_codegen.shapes.model import NULL, Field, Named, Record, Shape

_PARAMETERS = ("self", "payload", "payloads", "context", "unique", "options")


class Schedulers:
    def __init__(self, classes: Classes, serializers: Serializers) -> None:
        self._classes = classes
        self._serializers = serializers
        # In a method's body, a function's parameter would hide an import of the same name.
        records = (x for name, x in classes.definitions.items() if name.endswith("()"))
        taken = [field.name for x in records if isinstance(x, Record) for field in x.fields]
        self.module = Module(".schedulers", "What enqueues each job.", [*_PARAMETERS, *taken])
        self.bindings = Module(".bindings", "What is stored for each job.")

    def add(self, name: str, job: JobContract, fingerprint: str) -> tuple[Ref, str]:
        """Write a job's scheduler and binding. Return the one, and the place of the other."""
        stem = pascal_case(attribute_name(name))
        scheduler = self.module.names.claim(f"{stem}Scheduler")
        self._write_scheduler(scheduler, stem, name, job)
        binding = self.bindings.names.claim(f"{stem}Binding")
        self._write_binding(binding, name, job, fingerprint)
        return Ref(self.module.name, scheduler), f"bindings:{binding}"

    def _write_scheduler(self, scheduler: str, stem: str, name: str, job: JobContract) -> None:
        module = self.module
        context = "None = None"
        if job.context:
            context = self._typed_dict(f"{stem}Context", job.context)
            context += " | None = None" * all(each.optional for each in job.context)
        # Any field's value may also come from the job's configuration.
        fields = tuple(Field(each.name, each.shape, optional=True) for each in job.data)
        never = Ref("typing", "Never")
        data = self._typed_dict(f"{stem}Data", fields) if fields else module.mention(never)
        unpack, options = map(module.mention, (Ref("typing", "Unpack"), runtime("EnqueueOptions")))
        payload, result = self._spell(job.payload or NULL), self._spell(job.result or NULL)
        handle = f"{module.mention(runtime('JobHandle'))}[{result}]"

        def with_options(verb: str, first: list[str], sent: str, key: str) -> list[str]:
            parameters = [
                "self",
                *first,
                "*",
                f"context: {context}",
                f"unique: {key} | None = None",
            ]
            parameters.append(f"**options: {unpack}[{options}[{data}]]")
            send = f"self._send({sent}, context, unique, options"
            return self._methods(verb, parameters, send, handle)

        lines = [f"job_name = {literal(name)}"]
        computed = {
            "queue": job.queue == RUN_TIME_QUEUE,
            "expires": ("expires", None) in job.flow,
            # A contracts.json of 0.1.0 gives none, and its jobs have none.
            "priority": job.priority is None and self._classes.lists_checks,
        }
        if required := [literal(option) for option, is_computed in computed.items() if is_computed]:
            lines.append(f"required_options = frozenset({{{', '.join(required)}}})")
        if function := self._function(job):
            lines += self._function_methods(function, context if job.context else None, handle)
        elif job.payload:
            lines += with_options("enqueue", [f"payload: {payload}"], "[payload]", "str")
        else:
            lines += with_options("enqueue", [], "[None]", "str")
        if job.payload:
            abstract = (Ref("collections.abc", each) for each in ("Iterable", "Callable"))
            iterable, callable_ = map(module.mention, abstract)
            several, key = f"payloads: {iterable}[{payload}]", f"{callable_}[[{payload}], str]"
            lines += with_options("enqueue_many", [several], "payloads", key)
        base = f"{module.use(runtime('ClientScheduler'))}["
        sender = ""
        if job.inboxes:
            messages = literal(" | ".join(self._spell(each.shape) for each in job.inboxes))
            sender = f", {module.use(runtime('Sender'))}[{messages}, {literal(result)}]"
        arguments = [*map(literal, (payload, result, data))]
        header = bracketed(f"class {scheduler}({base}", arguments, f"]{sender}):")
        module.add(header, *map(indent, lines))

    def _methods(self, verb: str, parameters: list[str], send: str, handle: str) -> list[str]:
        """A method and its blocking twin. `send` is a call of `_send` up to its last argument."""
        forms = {
            f"async def {verb}(": f"await {send}, False)",
            f"def {verb}_sync(": f"{self.module.use(runtime('finish'))}({send}, True))",
        }
        many = verb == "enqueue_many"
        closing = f") -> {f'list[{handle}]' if many else handle}:"
        return [
            f"\n{bracketed(opening, parameters, closing, column=4)}\n"
            f"    return {value if many else f'({value})[0]'}"
            for opening, value in forms.items()
        ]

    def _function(self, job: JobContract) -> Record | None:
        """The record of a job's parameters, if it is a function's."""
        is_function = isinstance(job.payload, Named) and job.payload.name.endswith("()")
        record = self._classes.definitions[str(job.payload)] if is_function else None
        return record if isinstance(record, Record) else None

    def _function_methods(self, record: Record, context: str | None, handle: str) -> list[str]:
        """`enqueue` and `payload`, with the function's own parameters."""
        module, names = self.module, Names(each.name for each in record.fields)
        self_, given = (names.claim(f"{x}_" if x in names else x) for x in ("self", "context"))
        parameters, has_default = [self_], False
        for field in record.fields:
            if has_default and not field.optional and "*" not in parameters:
                parameters.append("*")  # Only so can it have followed a default.
            has_default |= field.optional
            default = f" = {module.use(UNSET)}" if field.optional else ""
            parameters.append(f"{field.name}: {module.annotation(field.type)}{default}")
        arguments = [f"{each.name}={each.name}" for each in record.fields]
        built = call(module.expression(record.type), arguments, column=15)
        closing = f") -> {module.annotation(record.type)}:"
        payload = f"\n{bracketed('def payload(', parameters, closing, column=4)}\n"
        if context:
            parameters += [*["*"] * ("*" not in parameters), f"{given}: {context}"]
        sent = f"{self_}.payload({', '.join(arguments)})"
        send = f"{self_}._send([{sent}], {given if context else None}, None, {{}}"
        enqueueing = self._methods("enqueue", parameters, send, handle)
        return [*enqueueing, payload + indent(f"return {built}")]

    def _typed_dict(self, title: str, fields: tuple[Field, ...]) -> str:
        name = self.module.names.claim(title)
        types = {x: self.module.expression(self._classes.type_of(x.shape)) for x in fields}
        self.module.add(typed_dict(self.module, name, types))
        return name

    def _spell(self, shape: Shape) -> str:
        return self.module.annotation(self._classes.type_of(shape))

    def _write_binding(self, binding: str, name: str, job: JobContract, fingerprint: str) -> None:
        module = self.bindings

        def serializer(place: str) -> str:
            shape = job.places[place]
            plain = module.use(self._serializers.of(shape))
            if place == "result" or place not in job.checks:
                return plain
            annotation = bounded(module, shape, self._classes.type_of, job.checks[place])
            return call(module.use(runtime("remote_bounds")), [plain, annotation], column=16)

        context = [
            call(
                module.use(runtime("remote_context")),
                [
                    literal(each.name),
                    serializer(f"context.{each.name}"),
                    f"required={not each.optional}",
                ],
            )
            for each in job.context
        ]
        data = [
            data_field(
                module,
                each.name,
                self._classes.type_of(each.shape),
                serializer(f"data.{each.name}"),
                required=not each.optional,
            )
            for each in job.data
        ]
        stored = stored_arguments(
            fingerprint,
            payload=serializer("payload") if job.payload else None,
            result=serializer("result") if job.result else None,
            context=context,
            data_fields=data,
            uses_steps=job.uses_steps,
            inboxes={each.name: serializer(f"inboxes.{each.name}") for each in job.inboxes},
        )
        policy = [f"{literal(key)}: {literal(value)}" for key, value in _policy(job).items()]
        arguments = [literal(name), bracketed("policy={", policy, "}", column=4), *stored]
        module.add(call(f"{binding} = {module.use(runtime('remote_job'))}", arguments))


def _policy(job: JobContract) -> dict[str, object]:
    """The options that go into a job's row. The service's worker applies all others itself."""
    known = {option: value for option, value in job.flow if value is not None}
    # Any option marks the row's name, and a place in a line is harmless if the job needs none.
    unknown = {"ordered": True} if len(known) < len(job.flow) else {}
    return {
        **known,
        **unknown,
        "queue": job.queue,
        # This is only shown: a worker goes by its own limit, even for a job that crashes it.
        "max_attempts": job.max_attempts or JobPolicy().max_attempts,
        "priority": job.priority or 0,
    }
