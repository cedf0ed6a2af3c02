package io.psnode.actors.status;

import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import io.psnode.api.internal.Limits;
import io.psnode.transport.Json;
import io.psnode.transport.ServingCalls;
import io.psnode.transport.Status;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BinaryOperator;
import java.util.function.Function;

/**
 * The last report of each replica that has called this node. Replicas are no members, so this is in
 * memory only, and no decision depends on it. Thread-safe.
 */
final class ReplicaRoster {
  static final int MAX_REPLICAS = 128;
  private static final int MAX_REPORT_BYTES = 4 << 10;
  private static final long SILENT_MILLIS = 5_000;
  private static final long FORGOTTEN_MILLIS = 120_000;

  /** Nodes' clocks differ, so a report travels between them with its age. */
  record Aged(ServingCalls.Report report, long ageMillis) {}

  record Heard(List<Aged> reports) {}

  private record Arrival(ServingCalls.Report report, long nanos) {}

  /** By run, the one that has been silent longest first. */
  private final Map<Long, Arrival> arrivals = new LinkedHashMap<>();

  synchronized void hear(ServingCalls.Report report, long nowNanos) {
    Limits.checkRange("a report's bytes", Json.write(report).length, 0, MAX_REPORT_BYTES);
    Arrival former = arrivals.get(report.run());
    if (former == null || !former.report().stopped()) {
      arrivals.remove(report.run());
      arrivals.put(report.run(), new Arrival(report, nowNanos));
    }
    if (arrivals.size() > MAX_REPLICAS) {
      arrivals.remove(arrivals.keySet().iterator().next());
    }
  }

  synchronized Heard heard(long nowNanos) {
    return new Heard(
        arrivals.values().stream()
            .map(each -> new Aged(each.report(), (nowNanos - each.nanos()) / 1_000_000))
            .filter(aged -> aged.ageMillis() < FORGOTTEN_MILLIS)
            .toList());
  }

  /** Leaves out those that stopped in order, and silent ones that have been started again. */
  static List<Status.Replica> merge(List<Heard> ofAllNodes) {
    Comparator<Aged> order =
        Comparator.comparing((Aged aged) -> aged.report().stopped())
            .thenComparingLong(aged -> aged.report().sequence());
    List<Aged> newest =
        ofAllNodes.stream()
            .flatMap(heard -> heard.reports().stream())
            .collect(
                toMap(
                    aged -> aged.report().run(), Function.identity(), BinaryOperator.maxBy(order)))
            .values()
            .stream()
            .filter(aged -> !aged.report().stopped())
            .toList();
    Set<String> running =
        newest.stream().filter(aged -> !isSilent(aged)).map(ReplicaRoster::place).collect(toSet());
    return newest.stream()
        .filter(aged -> !isSilent(aged) || !running.contains(place(aged)))
        .sorted(Comparator.comparing(ReplicaRoster::place))
        .map(aged -> isSilent(aged) ? silent(aged) : aged.report().replica())
        .toList();
  }

  private static boolean isSilent(Aged aged) {
    return aged.ageMillis() >= SILENT_MILLIS;
  }

  private static String place(Aged aged) {
    return aged.report().replica().address() + " " + aged.report().replica().name();
  }

  private static Status.Replica silent(Aged aged) {
    Status.Replica last = aged.report().replica();
    Long lag = last.lagMillis();
    return new Status.Replica(
        last.address(),
        last.name(),
        last.namespace(),
        last.loadedFrom(),
        last.dtype(),
        "silent",
        lag == null ? null : Long.valueOf(lag + aged.ageMillis()),
        last.tables(),
        last.rows(),
        last.memoryUsed(),
        last.memoryBudget(),
        last.problem());
  }
}
