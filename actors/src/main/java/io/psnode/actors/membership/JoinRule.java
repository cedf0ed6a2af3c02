package io.psnode.actors.membership;

import io.psnode.actors.settings.Seed;
import io.psnode.transport.Handshake.Welcome;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

/**
 * Decides, from what its seeds last said, what a node outside any cluster does next.
 *
 * <p>It joins any cluster that accepts it. It forms one only if it has no seeds, or is the first
 * seed and every other seed has said that it belongs to none. Silence is never taken for that
 * answer: the silent seed may be a member beyond a partition.
 */
final class JoinRule {
  sealed interface Step {}

  record Join(List<Welcome> members) implements Step {}

  record Form() implements Step {}

  record GiveUp(String reason) implements Step {}

  record Wait(String reason) implements Step {}

  private JoinRule() {}

  /** The map holds every seed, in the order that they were configured. */
  static Step decide(Map<Seed, SeedAnswer> answers) {
    List<Welcome> members = new ArrayList<>();
    StringJoiner awaited = new StringJoiner("; ");
    GiveUp refusal = null;
    boolean first = true;
    boolean mayForm = true;
    for (Map.Entry<Seed, SeedAnswer> entry : answers.entrySet()) {
      Seed seed = entry.getKey();
      SeedAnswer answer = entry.getValue();
      if (answer instanceof SeedAnswer.Member member) {
        members.add(member.welcome());
      } else if (answer instanceof SeedAnswer.Refused refused) {
        refusal = new GiveUp("seed " + seed + " refused this node: " + refused.reason());
      } else if (answer instanceof SeedAnswer.Unknown unknown) {
        awaited.add("seed " + seed + " (" + unknown.reason() + ")");
        mayForm = false;
      } else if (answer instanceof SeedAnswer.Outside && first) {
        awaited.add("the first seed, " + seed + ", to form the cluster");
        mayForm = false;
      }
      first = false;
    }
    if (!members.isEmpty()) {
      return new Join(members);
    }
    if (refusal != null) {
      return refusal;
    }
    return mayForm ? new Form() : new Wait(awaited.toString());
  }
}
