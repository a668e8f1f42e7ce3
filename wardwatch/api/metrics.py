"""Prometheus metrics. Labels are fixed words, never a patient's or a sender's."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily

from wardwatch.stream.runtime import Runtime
from wardwatch.stream.view import News

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self, runtime: Runtime) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.messages = self.counter("messages", "Messages made durable")
        self.responses = self.counter("http_responses", "HTTP responses", "status")
        self.slow_displays = self.counter("slow_displays", "Websockets that fell behind", "fate")
        self.displays = self.gauge("displays", "Open websockets")
        self.ingest_seconds = Histogram(
            "wardwatch_ingest_seconds",
            "From handing messages to the runtime until it confirms them",
            buckets=_SECONDS,
            registry=self.registry,
        )
        self._set_aside = self.counter("set_aside", "Messages and values not used", "cause")
        self._alerts = self.counter("alert_changes", "Changes to alerts", "kind", "change")
        self._runtime = runtime
        self.registry.register(self)
        runtime.view.listeners.append(self._count)

    def counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"wardwatch_{name}", text, labels, registry=self.registry)

    def gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(f"wardwatch_{name}", text, labels, registry=self.registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        view, health = self._runtime.view, self._runtime.health()
        for name, text, value in (
            ("live", "1 while forecasts and alerts are being made", health.live),
            ("lag_seconds", "How far the monitor is behind", health.lag),
            ("problems", "Problems that the runtime lists in /readyz", len(health.problems)),
            ("open_stays", "Stays being monitored", len(view.beds)),
            ("open_alerts", "Alerts not ended", sum(map(len, view.open_alerts.values()))),
            *((name, name.replace("_", " "), value) for name, value in health.gauges.items()),
        ):
            yield GaugeMetricFamily(f"wardwatch_{name}", text, value)

    def _count(self, news: News) -> None:
        for alert in news.alerts:
            self._alerts.labels(alert.kind, alert.change).inc()
        for rejection in news.rejected:
            self._set_aside.labels(rejection.cause).inc()
