package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.CheckpointListing;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.RestoreRequest;
import io.psnode.shards.checkpoint.protocol.StateMachine;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Brings one namespace back in a new cluster, from its newest checkpoint that is sound. Its result
 * is whether that has tables.
 *
 * <pre>
 * list the store -> restore the newest -> if that is damaged, alarm, and the one before
 * </pre>
 *
 * If there are checkpoints and none is sound, it refuses with their damage: training on from
 * nothing would soon replace them. It also refuses, to be run again, after any fault that is not
 * damage, as that one may pass.
 */
final class ColdStart extends StateMachine<Boolean> {
  private static final int MAX_NAMED = 5;

  private final String namespace;
  private final JobProgress progress;
  private final ArrayDeque<Manifest> candidates = new ArrayDeque<>();
  private final List<String> faults = new ArrayList<>();
  private final List<Long> damaged = new ArrayList<>();
  private CheckpointListing found = new CheckpointListing(List.of(), List.of());

  ColdStart(CheckpointHost host, String namespace, JobProgress progress) {
    super(host);
    this.namespace = namespace;
    this.progress = progress;
  }

  @Override
  protected void begin() {
    await(
        host.onStore(() -> host.store(namespace).list()),
        listing -> {
          found = listing;
          candidates.addAll(listing.resumable());
          listing.unreadable().forEach(fault -> faults.add(fault.getMessage()));
          faults.forEach(fault -> alarm("passing over a damaged checkpoint: " + fault));
          tryNext();
        });
  }

  private void tryNext() {
    Manifest candidate = candidates.poll();
    if (candidate != null) {
      // Trainers resume from the latest one's blob, which must go with the rows that they find.
      await(
          commit(new CheckpointDecision.PassOver(namespace, List.copyOf(damaged))),
          noted -> restore(candidate));
    } else if (faults.isEmpty()) {
      report(null);
    } else {
      throw Refusal.damage(faults.get(0));
    }
  }

  /**
   * Newer checkpoints of picked tables are not restored over it, since its blob, sync steps and
   * queues would then belong to other rows. So the start says what it has left out.
   */
  private void report(@Nullable Manifest restored) {
    boolean hasTables = restored != null && !restored.tables().isEmpty();
    Map<String, List<String>> newer = found.newerTablesThan(restored);
    if (newer.isEmpty()) {
      finish(hasTables);
      return;
    }
    String left =
        newer.entrySet().stream()
            .limit(MAX_NAMED)
            .map(each -> "checkpoint " + each.getKey() + " has " + some(each.getValue()))
            .collect(Collectors.joining(", "));
    String event =
        "started %s%s, and left out newer checkpoints of only some tables: %s%s; bring one back with restore --name"
            .formatted(
                restored == null ? "empty" : "from checkpoint " + restored.name(),
                Namespaces.suffix(namespace),
                left,
                newer.size() > MAX_NAMED ? " and " + (newer.size() - MAX_NAMED) + " more" : "");
    await(alarm(event), raised -> finish(hasTables));
  }

  private static String some(List<String> tables) {
    return tables.size() <= MAX_NAMED ? tables.toString() : tables.size() + " tables";
  }

  private void restore(Manifest candidate) {
    var request = new RestoreRequest(host.randomId(), namespace, candidate.name(), List.of());
    await(
        new RestoreAttempt(host, request, RestoreAttempt.Mode.COLD_START, progress).start(),
        this::report,
        refusal -> {
          if (!refusal.isDamage()) {
            throw refusal;
          }
          faults.add(refusal.getMessage());
          damaged.add(candidate.id());
          await(
              alarm(
                  "passing over damaged checkpoint "
                      + candidate.name()
                      + Namespaces.suffix(namespace)
                      + ", so what it alone holds is lost: "
                      + refusal.getMessage()),
              raised -> tryNext());
        });
  }
}
