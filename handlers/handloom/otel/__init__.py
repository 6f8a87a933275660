"""OpenTelemetry spans and metrics. An app finds a globally configured SDK by itself."""

from opentelemetry import metrics, trace
from opentelemetry.metrics import _internal as metrics_state

from handloom.app import BaseApp
from handloom.otel.queues import gauges_of
from handloom.otel.telemetry import Telemetry

__all__ = ["instrument"]


def instrument(
    app: BaseApp,
    *,
    tracer_provider: trace.TracerProvider | None = None,
    meter_provider: metrics.MeterProvider | None = None,
) -> None:
    """Report to these providers. Each defaults to the global one, whenever that comes to be set."""
    meter = metrics.get_meter("handloom", meter_provider=meter_provider)
    app.observer = Telemetry(trace.get_tracer("handloom", tracer_provider=tracer_provider), meter)
    gauges_of(meter_provider).apps.add(app)


def instrument_if_configured(app: BaseApp) -> None:
    """Called for every enqueue and attempt of an app, from the SDK's import until this succeeds."""
    # The public getters search the environment each time, which would slow a short job by a tenth.
    # Should these names go, the app is instrumented early, and reports to no-op providers.
    tracers = getattr(trace, "_TRACER_PROVIDER", True)
    if tracers or getattr(metrics_state, "_METER_PROVIDER", True):
        instrument(app)
