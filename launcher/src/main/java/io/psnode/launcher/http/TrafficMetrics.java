package io.psnode.launcher.http;

import io.prometheus.metrics.core.datapoints.CounterDataPoint;
import io.prometheus.metrics.core.datapoints.DistributionDataPoint;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.Histogram;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.prometheus.metrics.model.snapshots.Unit;
import io.psnode.actors.session.Traffic;
import io.psnode.api.internal.ErrorCode;

/** Counts requests. It runs on the row threads, so their labels are looked up once, in advance. */
final class TrafficMetrics implements Traffic.Observer {
  /** From a small pull to a push that waits out a failover. */
  private static final double[] BUCKET_SECONDS = {
    0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1,
    2.5, 5, 10, 30
  };

  private record Kind(DistributionDataPoint seconds, CounterDataPoint keys) {}

  private final Kind reads;
  private final Kind writes;
  private final Counter refusals;

  TrafficMetrics(PrometheusRegistry registry) {
    Histogram seconds =
        Histogram.builder()
            .name("psnode_request_duration_seconds")
            .help("Time from the arrival of a frame of rows to its answer.")
            .labelNames("kind")
            .classicOnly()
            .classicUpperBounds(BUCKET_SECONDS)
            .withoutExemplars()
            .register(registry);
    Counter keys =
        Counter.builder()
            .name("psnode_request_keys_total")
            .help("Keys in the frames of rows that this node answered.")
            .labelNames("kind")
            .withoutExemplars()
            .register(registry);
    reads = new Kind(seconds.labelValues("read"), keys.labelValues("read"));
    writes = new Kind(seconds.labelValues("write"), keys.labelValues("write"));
    refusals =
        Counter.builder()
            .name("psnode_refusals_total")
            .help("Requests and handshakes that this node refused, wholly or in part.")
            .labelNames("reason")
            .withoutExemplars()
            .register(registry);
    // A counter that first appears at 1 shows no increase, so its first event would alert no one.
    for (ErrorCode reason : ErrorCode.values()) {
      refusals.initLabelValues(reason.wireName());
    }
  }

  @Override
  public void answered(boolean wrote, long keys, long nanos) {
    Kind kind = wrote ? writes : reads;
    kind.seconds().observe(Unit.nanosToSeconds(nanos));
    kind.keys().inc(keys);
  }

  @Override
  public void refused(ErrorCode reason) {
    refusals.labelValues(reason.wireName()).inc();
  }
}
