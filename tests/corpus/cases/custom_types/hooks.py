from handloom import converter

from .money import Money, Weight


@converter.register_unstructure_hook
def write_money(value: Money) -> str:
    return ""


@converter.register_structure_hook
def read_money(data: str, _: type) -> Money:
    return Money()


@converter.register_unstructure_hook
# expect[hook]: only one direction
def write_weight(value: Weight) -> int:
    return 0


@converter.register_structure_hook
# expect[hook]: cannot read the hook
def read_something(data, _): ...
