package io.psnode.launcher.status;

import static io.psnode.launcher.status.StatusText.count;

import io.psnode.transport.Status;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** The rows that {@code status} prints about groups and their ranks. */
final class GroupRows {
  static final List<String> GROUP_HEADINGS =
      List.of("GROUP", "MODE", "SIZE", "ACTIVE", "FINISHED", "DROPPED", "SLOWEST");
  static final List<String> WAIT_HEADINGS =
      List.of("GROUP", "RANK", "STEP", "WAITS FOR OTHERS", "OTHERS WAIT FOR IT");

  private static final int RANKS_SHOWN = 8;
  private static final Comparator<Status.Trainer> MOST_AWAITED_FIRST =
      Comparator.comparingDouble(Status.Trainer::awaitedShare).reversed();

  private GroupRows() {}

  static List<String> group(Status.Group group) {
    return List.of(
        group.name(),
        group.mode(),
        count(group.size()),
        count(ranks(group, "active").count()),
        count(ranks(group, "finished").count()),
        count(ranks(group, "dropped").count()),
        slowest(group));
  }

  /** None for a group in which nobody has waited lately. */
  static Stream<List<String>> waits(Status.Group group) {
    if (group.partial() || group.trainers().stream().allMatch(each -> each.waitingShare() == 0)) {
      return Stream.empty();
    }
    return group.trainers().stream()
        .sorted(MOST_AWAITED_FIRST)
        .limit(RANKS_SHOWN)
        .map(
            trainer ->
                List.of(
                    group.name(),
                    String.valueOf(trainer.rank()),
                    count(trainer.step()),
                    percent(trainer.waitingShare()),
                    percent(trainer.awaitedShare())));
  }

  /** Where ranks wait for each other, a lag says only whose turn it is. */
  private static String slowest(Status.Group group) {
    if (group.partial()) {
      return "unknown";
    }
    Optional<String> furthestBehind =
        ranks(group, "active")
            .filter(trainer -> trainer.lag() > 0 && group.mode().equals("async"))
            .max(Comparator.comparingLong(Status.Trainer::lag))
            .map(trainer -> "rank " + trainer.rank() + ", " + count(trainer.lag()) + " behind");
    return group.trainers().stream()
        .filter(Status.Trainer::slow)
        .min(MOST_AWAITED_FIRST)
        .map(
            trainer ->
                "rank %s; the others wait for it %s of the time"
                    .formatted(trainer.rank(), percent(trainer.awaitedShare())))
        .or(() -> furthestBehind)
        .orElse("-");
  }

  private static Stream<Status.Trainer> ranks(Status.Group group, String state) {
    return group.trainers().stream().filter(trainer -> trainer.state().equals(state));
  }

  private static String percent(double share) {
    return Math.round(100 * share) + "%";
  }
}
