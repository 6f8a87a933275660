"""OpenTelemetry spans and metrics. An app finds a globally configured SDK by itself."""

from opentelemetry import metrics, trace

from handloom import telemetry
from handloom.app import BaseApp

__all__ = ["instrument"]


def instrument(
    app: BaseApp,
    *,
    tracer_provider: trace.TracerProvider | None = None,
    meter_provider: metrics.MeterProvider | None = None,
) -> None:
    """Report to these providers. Each defaults to the global one, whenever that comes to be set."""
    telemetry.instrument(app._wiring, tracer_provider, meter_provider)
