"""OpenTelemetry spans and metrics. An app finds a globally configured SDK by itself."""

from opentelemetry import metrics, trace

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
    providers = trace.get_tracer_provider(), metrics.get_meter_provider()
    # Until it is given a provider, the API hands out placeholders of its own.
    if not all(type(each).__name__.endswith(_PLACEHOLDERS) for each in providers):
        instrument(app)


_PLACEHOLDERS = ("ProxyTracerProvider", "ProxyMeterProvider")
