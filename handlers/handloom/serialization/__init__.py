"""What generated serializers run on.

A generated `write_*` function checks a value and turns it into its wire form, which msgspec
encodes. Going back, msgspec checks the JSON against the wire form and a `read_*` function
rebuilds the value.
"""

from handloom.serialization.index import serializer_for
from handloom.serialization.problems import OtherCodeError
from handloom.serialization.serializer import Serializer

__all__ = ["OtherCodeError", "Serializer", "serializer_for"]
