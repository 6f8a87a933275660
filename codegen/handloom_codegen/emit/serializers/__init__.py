"""The output's `serializers` package and its contracts.json."""

from handloom_codegen.emit.serializers.package import SerializerEmitter

__all__ = ["SerializerEmitter"]
