"""The client's scheduler for each job, and the binding behind it."""

from handloom_codegen.client.classes import Classes, typed_dict
from handloom_codegen.client.serializers import Serializers
from handloom_codegen.contracts.model import JobContract
from handloom_codegen.emit.source import Module, bracketed, call, indent, literal, runtime
from handloom_codegen.model.refs import Ref
from handloom_codegen.program import RUN_TIME_QUEUE, attribute_name, pascal_case
from handloom_codegen.shapes.model import NULL, Field, Shape

_PARAMETERS = ("self", "payload", "payloads", "context", "unique", "options")


class Schedulers:
    def __init__(self, classes: Classes, serializers: Serializers) -> None:
        self._classes = classes
        self._serializers = serializers
        self.module = Module(".schedulers", "What enqueues each job.", _PARAMETERS)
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
        result = self._spell(job.result or NULL)
        handle = f"{module.mention(runtime('JobHandle'))}[{result}]"

        def methods(verb: str, first: list[str], sent: str, key: str, many: bool) -> list[str]:
            parameters = [
                "self",
                *first,
                "*",
                f"context: {context}",
                f"unique: {key} | None = None",
            ]
            parameters.append(f"**options: {unpack}[{options}[{data}]]")
            send = f"self._send({sent}, context, unique, options, {{}})"
            forms = {
                f"async def {verb}(": f"await {send.format(False)}",
                f"def {verb}_sync(": f"{module.use(runtime('finish'))}({send.format(True)})",
            }
            closing = f") -> {f'list[{handle}]' if many else handle}:"
            return [
                f"\n{bracketed(opening, parameters, closing, column=4)}\n"
                f"    return {value if many else f'({value})[0]'}"
                for opening, value in forms.items()
            ]

        lines = [f"job_name = {literal(name)}"]
        lines += ["needs_queue = True"] * (job.queue == RUN_TIME_QUEUE)
        lines += ["needs_expires = True"] * (("expires", None) in job.flow)
        if job.payload:
            payload = self._spell(job.payload)
            abstract = (Ref("collections.abc", each) for each in ("Iterable", "Callable"))
            iterable, function = map(module.mention, abstract)
            lines += methods("enqueue", [f"payload: {payload}"], "[payload]", "str", False)
            several, key = f"payloads: {iterable}[{payload}]", f"{function}[[{payload}], str]"
            lines += methods("enqueue_many", [several], "payloads", key, True)
        else:
            lines += methods("enqueue", [], "[None]", "str", False)
        base = module.use(runtime("ClientScheduler"))
        module.add(f"class {scheduler}({base}[{literal(result)}]):", *map(indent, lines))

    def _typed_dict(self, title: str, fields: tuple[Field, ...]) -> str:
        name = self.module.names.claim(title)
        types = {each: self._classes.type_of(each.shape) for each in fields}
        self.module.add(typed_dict(self.module, name, types))
        return name

    def _spell(self, shape: Shape) -> str:
        return self.module.annotation(self._classes.type_of(shape))

    def _write_binding(self, binding: str, name: str, job: JobContract, fingerprint: str) -> None:
        module = self.bindings

        def serializer(shape: Shape) -> str:
            return module.use(self._serializers.of(shape))

        context = [
            call(
                module.use(runtime("remote_context")),
                [literal(each.name), serializer(each.shape), f"required={not each.optional}"],
            )
            for each in job.context
        ]
        data = [
            call(
                module.use(runtime("DataField")),
                [
                    literal(each.name),
                    module.expression(self._classes.type_of(each.shape)),
                    str(not each.optional),
                    serializer(each.shape),
                ],
            )
            for each in job.data
        ]
        policy = [f"{literal(key)}: {literal(value)}" for key, value in _policy(job).items()]
        options = {
            "policy": bracketed("{", policy, "}", column=11),
            "contract": literal(fingerprint),
            "payload": job.payload and serializer(job.payload),
            "result": job.result and serializer(job.result),
            "context": context and bracketed("[", context, "]", column=12),
            "data_fields": data and bracketed("[", data, "]", column=16),
        }
        arguments = [literal(name), *(f"{key}={value}" for key, value in options.items() if value)]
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
        # A row's own limit counts only if its worker is lost. One attempt is never too many.
        "max_attempts": job.max_attempts or 1,
        "priority": job.priority or 0,
    }
