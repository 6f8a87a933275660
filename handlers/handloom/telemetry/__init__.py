"""What an app reports to OpenTelemetry. It is imported only once there is an SDK to report to."""

from opentelemetry import metrics, trace
from opentelemetry.metrics import _internal as metrics_state

from handloom.jobs.wiring import Wiring
from handloom.telemetry.observer import Telemetry
from handloom.telemetry.queues import gauges_of


def instrument(
    wiring: Wiring,
    tracer_provider: trace.TracerProvider | None = None,
    meter_provider: metrics.MeterProvider | None = None,
) -> None:
    tracer = trace.get_tracer("handloom", tracer_provider=tracer_provider)
    meter = metrics.get_meter("handloom", meter_provider=meter_provider)
    wiring.observer = Telemetry(tracer, meter)
    gauges_of(meter_provider).apps.add(wiring)


def has_global_provider() -> bool:
    """Asked at every enqueue and attempt, from the SDK's import until the answer is yes."""
    # The public getters search the environment each time, which would slow a short job by a tenth.
    # Should these private names go, the app is instrumented early and reports to no-op providers.
    tracers = getattr(trace, "_TRACER_PROVIDER", True)
    return bool(tracers or getattr(metrics_state, "_METER_PROVIDER", True))
