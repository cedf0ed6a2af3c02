package io.psnode.launcher.http;

import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.util.Map;
import java.util.function.ToDoubleFunction;

/** The gauges of one scrape. They are made anew each time, so a dropped table leaves no series. */
final class Gauges {
  private final MetricSnapshots.Builder all = MetricSnapshots.builder();

  void add(String name, String help, double value) {
    add(name, help, Map.of(Labels.EMPTY, value), Double::doubleValue);
  }

  <T> void add(String name, String help, Map<Labels, T> items, ToDoubleFunction<T> value) {
    GaugeSnapshot.Builder gauge = GaugeSnapshot.builder().name(name).help(help);
    items.forEach(
        (labels, item) ->
            gauge.dataPoint(new GaugeDataPointSnapshot(value.applyAsDouble(item), labels, null)));
    all.metricSnapshot(gauge.build());
  }

  /** For a sum that the node keeps itself. The format adds "_total" to the name. */
  void addCounter(String name, String help, double value) {
    all.metricSnapshot(
        CounterSnapshot.builder()
            .name(name)
            .help(help)
            .dataPoint(CounterSnapshot.CounterDataPointSnapshot.builder().value(value).build())
            .build());
  }

  MetricSnapshots build() {
    return all.build();
  }
}
