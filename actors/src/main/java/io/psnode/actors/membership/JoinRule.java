package io.psnode.actors.membership;

import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.transport.Handshake.Welcome;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/** Decides, from what its contacts last said, what a node that is no member does next. */
final class JoinRule {
  /** How long a returning node waits for the first answers before it goes ahead without them. */
  static final long ANSWER_MILLIS = 3_000;

  sealed interface Step {}

  record Join(List<Welcome> members) implements Step {}

  record Form() implements Step {}

  /** {@code wrongFolder} says that the node's data folder is at fault, and not its flags. */
  record GiveUp(String reason, boolean wrongFolder) implements Step {
    String message(NodeSettings settings) {
      return wrongFolder ? "the data folder " + settings.dataDir + " " + reason : reason;
    }
  }

  record Wait(String reason) implements Step {}

  private JoinRule() {}

  /**
   * A node that belongs to no cluster joins any that will have it. It founds one only if it has no
   * seeds, or is the first seed and every other seed has said that it belongs to none. Silence is
   * never taken for that answer: the silent seed may be a member beyond a partition.
   *
   * @param answers of every seed, in the order that they were configured, and then of callers
   */
  static Step forNewNode(Map<Seed, SeedAnswer> answers) {
    StringJoiner awaited = new StringJoiner("; ");
    boolean first = true;
    for (Map.Entry<Seed, SeedAnswer> entry : answers.entrySet()) {
      Seed seed = entry.getKey();
      SeedAnswer answer = entry.getValue();
      if (answer instanceof SeedAnswer.Unknown unknown) {
        awaited.add("seed " + seed + " (" + unknown.reason() + ")");
      } else if (answer instanceof SeedAnswer.Returning) {
        awaited.add(seed + " to form its cluster again");
      } else if (answer instanceof SeedAnswer.Outside && first) {
        awaited.add("the first seed, " + seed + ", to form the cluster");
      }
      first = false;
    }
    return join(answers)
        .or(() -> refusal(answers))
        .orElse(awaited.length() == 0 ? new Form() : new Wait(awaited.toString()));
  }

  /**
   * A node that belongs to a cluster joins any member of it, and otherwise starts a Pekko cluster
   * by itself. That is safe, since only a quorum of the voters decides anything, and {@link
   * MergeRule} unites those that start at once. The short waits here only make that rare.
   *
   * @param binding the contacts whose refusal ends the node; none once it has been a member
   * @param yieldedTo a member whose side it has just gone over to, if any
   */
  static Step forReturningNode(
      long self,
      Map<Seed, SeedAnswer> answers,
      Set<Seed> binding,
      @Nullable Seed yieldedTo,
      long waitedMillis) {
    Optional<Step> join = join(answers);
    if (join.isPresent()) {
      return join.get();
    }
    if (yieldedTo != null
        && answers.get(yieldedTo) instanceof SeedAnswer.Unknown slow
        && !slow.down()) {
      return new Wait("member " + yieldedTo + " to let it in");
    }
    List<Long> returning =
        answers.values().stream()
            .filter(SeedAnswer.Returning.class::isInstance)
            .map(answer -> ((SeedAnswer.Returning) answer).node())
            .toList();
    if ((answers.containsValue(SeedAnswer.PENDING) && waitedMillis < ANSWER_MILLIS)
        || (returning.stream().anyMatch(node -> node < self) && waitedMillis < 2 * ANSWER_MILLIS)) {
      return new Wait("the other members of its cluster");
    }
    Map<Seed, SeedAnswer> heeded = new LinkedHashMap<>(answers);
    heeded.keySet().retainAll(returning.isEmpty() ? binding : Set.of());
    return refusal(heeded).orElse(new Form());
  }

  /** Whether the answers that are still pending can no longer change {@link #refuseFolder}. */
  static boolean folderIsDecided(
      Map<Seed, SeedAnswer> answers, Set<Seed> familiar, Set<Seed> formerAddress) {
    Set<Seed> pending = new HashSet<>(answers.keySet());
    pending.removeIf(seed -> !SeedAnswer.PENDING.equals(answers.get(seed)));
    boolean accepted =
        isVouchedFor(answers, familiar)
            || (familiar.containsAll(pending) && refuseFolder(answers, familiar).isEmpty());
    return pending.isEmpty() || (accepted && Collections.disjoint(pending, formerAddress));
  }

  /**
   * A folder is another cluster's only if the node was pointed at a seed that it has never had. If
   * another cluster answers at a {@code familiar} address, it is that seed which has lost its
   * folder, and this node's rows are the model.
   */
  static Optional<Step> refuseFolder(Map<Seed, SeedAnswer> answers, Set<Seed> familiar) {
    Optional<Step> twin = refuseTwin(answers);
    if (twin.isPresent() || isVouchedFor(answers, familiar)) {
      return twin;
    }
    for (Map.Entry<Seed, SeedAnswer> entry : answers.entrySet()) {
      if (entry.getValue() instanceof SeedAnswer.Foreign foreign) {
        return Optional.of(
            new GiveUp(
                ("belongs to another cluster than seed %s, whose cluster is %s. To join that one"
                        + " as a new node, give an empty --data-dir. To go on with this folder's"
                        + " cluster, correct --seeds, or start that seed with its old folder")
                    .formatted(entry.getKey(), foreign.clusterId()),
                true));
      }
    }
    return Optional.empty();
  }

  private static boolean isVouchedFor(Map<Seed, SeedAnswer> answers, Set<Seed> familiar) {
    return answers.entrySet().stream()
        .anyMatch(
            entry ->
                entry.getValue() instanceof SeedAnswer.Member
                    || entry.getValue() instanceof SeedAnswer.Returning
                    || (entry.getValue() instanceof SeedAnswer.Foreign
                        && familiar.contains(entry.getKey())));
  }

  /** Two processes with one lasting id would vote twice, and each pass for the other's copies. */
  static Optional<Step> refuseTwin(Map<Seed, SeedAnswer> answers) {
    return answers.entrySet().stream()
        .filter(entry -> entry.getValue() instanceof SeedAnswer.Twin)
        .findAny()
        .map(
            twin ->
                new GiveUp(
                    "is a copy of the folder of the node that runs on %s. Give an empty --data-dir, or stop that node first"
                        .formatted(twin.getKey()),
                    true));
  }

  /** Of several sides that have yet to merge, it joins the one that will stay. */
  private static Optional<Step> join(Map<Seed, SeedAnswer> answers) {
    List<SeedAnswer.Member> members =
        answers.values().stream()
            .filter(SeedAnswer.Member.class::isInstance)
            .map(SeedAnswer.Member.class::cast)
            .toList();
    return members.stream()
        .map(SeedAnswer.Member::side)
        .max(MergeRule.RANK)
        .map(
            greatest ->
                new Join(
                    members.stream()
                        .filter(member -> member.side().leader() == greatest.leader())
                        .map(SeedAnswer.Member::welcome)
                        .toList()));
  }

  private static Optional<Step> refusal(Map<Seed, SeedAnswer> answers) {
    for (Map.Entry<Seed, SeedAnswer> entry : answers.entrySet()) {
      Seed seed = entry.getKey();
      if (entry.getValue() instanceof SeedAnswer.Refused refused) {
        return Optional.of(
            new GiveUp("seed " + seed + " refused this node: " + refused.reason(), false));
      }
    }
    return Optional.empty();
  }
}
