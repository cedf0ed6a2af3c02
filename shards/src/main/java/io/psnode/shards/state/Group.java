package io.psnode.shards.state;

import io.psnode.api.internal.GroupDef;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A group of trainers that work together. Each rank is a <em>seat</em>, which one member holds at a
 * time.
 *
 * @param seats one for each rank, in order
 * @param barriers how often each barrier has opened, the most recent last
 * @param tables the ids of the tables that a strict sync group trains, as its members report them
 */
public record Group(
    GroupDef def, List<Seat> seats, Map<String, Long> barriers, List<Integer> tables) {
  /** A state that was stored without {@code tables} has none. */
  public Group {
    tables = Objects.requireNonNullElse(tables, List.of());
  }

  /** The order of the constants is part of the messages between nodes. */
  public enum State {
    EXPECTED,
    ACTIVE,
    FINISHED,
    DROPPED
  }

  /**
   * Who holds a rank.
   *
   * @param member 0 while it is only expected
   * @param step where the member joined or left
   */
  public record Seat(State state, long member, long step) {
    public static final Seat EXPECTED = new Seat(State.EXPECTED, 0, 0);
  }

  /** The seat, if this member holds it or held it last. */
  public @Nullable Seat seat(int rank, long member) {
    boolean held = rank >= 0 && rank < seats.size() && seats.get(rank).member() == member;
    return held && member != 0 ? seats.get(rank) : null;
  }

  /** Whether steps and barriers wait for a rank. */
  public boolean awaits(int rank) {
    State state = seats.get(rank).state();
    return state == State.ACTIVE
        || state == State.EXPECTED
        || (state == State.DROPPED && def.strict());
  }

  public boolean anyActive() {
    return seats.stream().anyMatch(seat -> seat.state() == State.ACTIVE);
  }

  public boolean finished() {
    return seats.stream().allMatch(seat -> seat.state() == State.FINISHED);
  }

  public Group withSeat(int rank, Seat seat) {
    List<Seat> changed = new ArrayList<>(seats);
    while (changed.size() <= rank) {
      changed.add(new Seat(State.FINISHED, 0, 0));
    }
    changed.set(rank, seat);
    return new Group(def, List.copyOf(changed), barriers, tables);
  }
}
