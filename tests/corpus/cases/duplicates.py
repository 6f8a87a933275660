from handloom import handler, job


class Work:
    def handle(self) -> None: ...


@job(name="twin", aliases=["former-twin"])
class A(Work): ...


@handler
# generator[duplicate]: both have the name 'twin'
class TwinHandler(Work): ...


@job
# generator[duplicate]: both have the name 'former-twin'
class FormerTwin(Work): ...


@job(name="twin.b")
class B(Work): ...


@job
# generator[duplicate]: both have the attribute .twin_b
class TwinB(Work): ...
