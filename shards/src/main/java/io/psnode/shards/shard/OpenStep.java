package io.psnode.shards.shard;

import io.psnode.shards.state.Group;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * The pieces that a shard holds of one sync step. They are not replicated: their senders keep them
 * until the step is acknowledged, and send them to the next primary.
 */
final class OpenStep {
  private static final class Share {
    final TreeMap<Integer, ShardRequest> pieces = new TreeMap<>();

    boolean whole() {
      Map.Entry<Integer, ShardRequest> last = pieces.lastEntry();
      return last != null && last.getValue().lastPiece() && last.getKey() == pieces.size() - 1;
    }
  }

  private final TreeMap<Integer, Share> ranks = new TreeMap<>();

  /** A duplicate of a piece is ignored. */
  void add(ShardRequest piece) {
    ranks
        .computeIfAbsent(piece.caller().rank(), rank -> new Share())
        .pieces
        .putIfAbsent(piece.piece(), piece);
  }

  private boolean ended(int rank) {
    Share share = ranks.get(rank);
    return share != null && share.whole();
  }

  boolean complete(Group group) {
    for (int rank = group.seats().size() - 1; rank >= 0; rank--) {
      if (group.awaits(rank) && !ended(rank)) {
        return false;
      }
    }
    return contributors() > 0;
  }

  List<Integer> awaited(Group group) {
    return IntStream.range(0, group.seats().size())
        .filter(rank -> group.awaits(rank) && !ended(rank))
        .boxed()
        .toList();
  }

  int contributors() {
    return (int) ranks.values().stream().filter(Share::whole).count();
  }

  /** The pieces of the ranks that have ended the step, by rank and then by number. */
  List<ShardRequest> inOrder() {
    List<ShardRequest> all = new ArrayList<>();
    ranks.values().stream()
        .filter(Share::whole)
        .forEach(share -> all.addAll(share.pieces.values()));
    return all;
  }
}
