package io.psnode.shards.placement;

import static java.util.Objects.requireNonNull;

import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;

/**
 * One pass that moves placements towards the goal: the wanted number of copies, on different hosts
 * where there are any, spread evenly. A copy moves by building its successor first.
 */
final class Balancer {
  /** More at once would only share the same link, and delay the writes that use it too. */
  private static final int MAX_LEARNERS_PER_SERVER = 4;

  /** Catching up is usually quick, but each stream costs its primary a few MiB of heap. */
  private static final int MAX_RETURNING_PER_SERVER = 24;

  private final ClusterState.Draft draft;
  private final Map<Long, NodeInfo> usable = new LinkedHashMap<>();
  private final ClusterMembers members;

  /** The nodes whose copies can be relied on, as they have not restarted unnoticed. */
  private final Set<Long> heard;

  private final int copies;
  private final int wanted;
  private final long hosts;
  private final PlacementBackoff backoff;
  private final Absences absences;
  private final long nowMillis;
  private final Map<Long, Integer> load = new HashMap<>();
  private final Map<Long, Integer> leading = new HashMap<>();
  private final Map<Long, Integer> learning = new HashMap<>();

  Balancer(
      ClusterState.Draft draft,
      List<NodeInfo> servers,
      ClusterMembers members,
      Set<Long> heard,
      int copies,
      PlacementBackoff backoff,
      Absences absences,
      long nowMillis) {
    this.draft = draft;
    this.members = members;
    this.heard = heard;
    this.wanted = Math.min(copies, servers.size());
    this.hosts = servers.stream().map(NodeInfo::host).distinct().count();
    this.backoff = backoff;
    this.absences = absences;
    this.copies = copies;
    this.nowMillis = nowMillis;
    servers.forEach(server -> usable.put(server.id(), server));
    draft.placements.forEach(placement -> tally(placement, 1));
  }

  void run() {
    if (wanted == 0) {
      return;
    }
    for (int shard = 0; shard < draft.placements.size(); shard++) {
      Copy primary = at(shard).primary();
      if (primary == null) {
        placeEmpty(shard);
      } else if (members.healthy(primary.node()) && at(shard).restarts().isEmpty()) {
        trim(shard);
        grow(shard);
      }
    }
    // Rebalance only when no copy is missing and no member is unreachable: repairs come first, and
    // an unreachable server may be back in a moment.
    boolean whole =
        draft.placements.stream()
            .allMatch(
                placement -> kept(placement).size() >= wanted && placement.restarts().isEmpty());
    if (whole && members.unreachable().isEmpty()) {
      for (int shard = 0; shard < draft.placements.size(); shard++) {
        separate(shard);
      }
      boolean moved = true;
      while (moved) {
        moved =
            moveOneCopy() || (draft.placements.stream().allMatch(this::stable) && moveOneLead());
      }
    }
  }

  /** Empty copies are identical, so all of them start in sync. */
  private void placeEmpty(int shard) {
    List<Copy> chosen = new ArrayList<>();
    while (chosen.size() < wanted) {
      // Prefer servers that share few shards, so that a lost server's work spreads over all others.
      long node =
          candidates(chosen).stream()
              .min(
                  Comparator.comparingInt(this::load)
                      .thenComparingLong(other -> shared(other, chosen)))
              .orElseThrow();
      chosen.add(new Copy(node, draft.takeId()));
    }
    chosen.sort(Comparator.comparingInt(copy -> leading(copy.node())));
    set(shard, at(shard).startingEmptyOn(chosen));
  }

  /** Drops the surplus copies, first moving the primary role off one of them if need be. */
  private void trim(int shard) {
    for (Copy learner : at(shard).learners()) {
      if (!usable.containsKey(learner.node())) {
        set(shard, at(shard).without(learner));
      }
    }
    if (at(shard).retiring() != 0 && kept(at(shard)).size() < wanted) {
      // The copy that was to replace the retiring one failed.
      set(shard, at(shard).withRetiring(0));
    }
    List<Copy> keptInSync = keptInSync(at(shard));
    if (keptInSync.size() < wanted) {
      return;
    }
    List<Copy> survivors = keptInSync.subList(0, wanted);
    if (!survivors.stream().allMatch(copy -> heard.contains(copy.node()))) {
      return;
    }
    if (!survivors.contains(at(shard).primary())) {
      Copy successor =
          survivors.stream()
              .min(Comparator.comparingInt(copy -> leading(copy.node())))
              .orElseThrow();
      set(shard, at(shard).promoting(successor));
    }
    for (Copy copy : at(shard).copies()) {
      if (!survivors.contains(copy)) {
        set(shard, at(shard).without(copy));
      }
    }
    // With fewer servers than copies the shard is not whole, so rows in a data folder stay.
    for (long node : at(shard).away()) {
      NodeInfo holder = draft.node(node);
      if (wanted == copies || holder == null || !holder.durable()) {
        set(shard, at(shard).releasing(node));
      }
    }
  }

  /**
   * A copy that is away is cheaper to bring up to date than a new one, and so is awaited a while.
   */
  private void grow(int shard) {
    int returning = 0;
    int awaited = 0;
    for (long node : at(shard).away()) {
      if (at(shard).copyOn(node) != null) {
        returning++;
      } else if (usable.containsKey(node) && !backoff.banned(shard, node, nowMillis)) {
        if (learning.getOrDefault(node, 0) >= MAX_RETURNING_PER_SERVER) {
          awaited++;
        } else if (keptInSync(at(shard)).size() + returning < wanted) {
          addLearner(shard, node);
          returning++;
        }
      } else if (absences.awaited(draft, shard, node)) {
        awaited++;
      }
    }
    // A copy on a server that has just failed is about to be away.
    for (Copy copy : at(shard).inSync()) {
      awaited +=
          !members.healthy(copy.node()) && absences.awaited(draft, shard, copy.node()) ? 1 : 0;
    }
    int have = kept(at(shard)).size();
    // If no copy is on a usable server, as when the last one is leaving, it must move at once.
    // A restore that has freed its tables was checked to fit the copies that there were, and no
    // more.
    boolean mayAdd = have + awaited < copies && draft.catalog.freed().isEmpty();
    if (have < wanted && (mayAdd || have == 0)) {
      target(shard, kept(at(shard))).ifPresent(node -> addLearner(shard, node));
    }
  }

  private List<Copy> keptInSync(Placement placement) {
    return kept(placement).stream().filter(placement.inSync()::contains).toList();
  }

  /** Moves a copy off a host that has two, to one that has none. */
  private void separate(int shard) {
    Placement placement = at(shard);
    if (hosts == 1
        || !stable(placement)
        || hostsOf(placement.inSync()).size() == Math.min(wanted, hosts)) {
      return;
    }
    placement.inSync().stream()
        .filter(copy -> sharesHost(placement, copy.node(), copy.node()))
        .max(Comparator.comparingInt(copy -> load(copy.node())))
        .ifPresent(
            copy ->
                target(shard, placement.inSync())
                    .ifPresent(node -> move(shard, copy.node(), node)));
  }

  /** Always from the heaviest server to the lightest, so that no copy has to move twice. */
  private boolean moveOneCopy() {
    List<Long> heaviestFirst = serversByMost(this::load);
    for (long from : heaviestFirst) {
      for (int i = heaviestFirst.size() - 1; load(from) >= load(heaviestFirst.get(i)) + 2; i--) {
        long to = heaviestFirst.get(i);
        for (int shard = 0; shard < draft.placements.size(); shard++) {
          if (mayMove(shard, from, to)) {
            boolean free = !busy(to);
            if (free) {
              move(shard, from, to);
            }
            return free;
          }
        }
      }
    }
    return false;
  }

  private boolean mayMove(int shard, long from, long to) {
    Placement placement = at(shard);
    return placement.copyOn(from) != null
        && placement.copyOn(to) == null
        && stable(placement)
        && !backoff.banned(shard, to, nowMillis)
        && (!sharesHost(placement, from, to) || sharesHost(placement, from, from));
  }

  /** Whether {@code node} is on the host of any copy but that on {@code except}. */
  private boolean sharesHost(Placement placement, long except, long node) {
    return placement.inSync().stream()
        .anyMatch(copy -> copy.node() != except && hostOf(copy.node()).equals(hostOf(node)));
  }

  private void move(int shard, long from, long to) {
    set(shard, at(shard).withRetiring(from));
    addLearner(shard, to);
  }

  private boolean moveOneLead() {
    List<Long> busiestFirst = serversByMost(this::leading);
    int fewest = leading(busiestFirst.get(busiestFirst.size() - 1));
    return busiestFirst.stream().anyMatch(node -> leading(node) >= fewest + 2 && passLead(node));
  }

  /**
   * Moves one primary role from this server to one that has at least two fewer. If they share no
   * shard, a breadth-first search finds a chain of servers that each take one role and pass another
   * on.
   */
  private boolean passLead(long from) {
    Map<Long, Integer> reachedByShard = new HashMap<>();
    ArrayDeque<Long> frontier = new ArrayDeque<>(List.of(from));
    while (!frontier.isEmpty()) {
      long node = frontier.remove();
      if (leading(node) <= leading(from) - 2) {
        while (node != from) {
          int shard = requireNonNull(reachedByShard.get(node));
          Placement placement = at(shard);
          set(shard, placement.promoting(requireNonNull(placement.copyOn(node))));
          node = placement.inSync().get(0).node();
        }
        return true;
      }
      for (int shard = 0; shard < draft.placements.size(); shard++) {
        for (Copy backup : at(shard).ledBy(node) ? at(shard).backups() : List.<Copy>of()) {
          if (backup.node() != from && reachedByShard.putIfAbsent(backup.node(), shard) == null) {
            frontier.add(backup.node());
          }
        }
      }
    }
    return false;
  }

  private List<Long> serversByMost(ToIntFunction<Long> count) {
    List<Long> servers = new ArrayList<>(usable.keySet());
    servers.sort(Comparator.comparingInt(count).reversed());
    return servers;
  }

  /** Whether every copy is in sync and meant to stay. */
  private boolean stable(Placement placement) {
    return placement.learners().isEmpty() && kept(placement).size() == placement.inSync().size();
  }

  private boolean busy(long node) {
    return learning.getOrDefault(node, 0) >= MAX_LEARNERS_PER_SERVER;
  }

  /** How many shards {@code node} holds together with any of {@code others}. */
  private long shared(long node, List<Copy> others) {
    return draft.placements.stream()
        .filter(placement -> placement.copyOn(node) != null)
        .filter(
            placement -> others.stream().anyMatch(copy -> placement.copyOn(copy.node()) != null))
        .count();
  }

  /** The lightest server that may take a copy beside {@code others}, unless it is busy learning. */
  private Optional<Long> target(int shard, List<Copy> others) {
    return candidates(others).stream()
        .filter(node -> at(shard).copyOn(node) == null && !backoff.banned(shard, node, nowMillis))
        .min(Comparator.comparingInt(this::load))
        .filter(node -> !busy(node));
  }

  /** The servers on other hosts; or, when there is no other host, all other servers. */
  private List<Long> candidates(List<Copy> others) {
    Set<String> taken = hostsOf(others);
    return usable.values().stream()
        .filter(node -> others.stream().noneMatch(copy -> copy.node() == node.id()))
        .filter(node -> taken.size() == hosts || !taken.contains(node.host()))
        .map(NodeInfo::id)
        .toList();
  }

  private void addLearner(int shard, long node) {
    set(shard, at(shard).withLearner(new Copy(node, draft.takeId())));
  }

  /** The copies that are meant to stay, learners last. */
  private List<Copy> kept(Placement placement) {
    return placement.copies().stream()
        .filter(copy -> usable.containsKey(copy.node()) && copy.node() != placement.retiring())
        .toList();
  }

  private Set<String> hostsOf(List<Copy> copies) {
    return copies.stream().map(copy -> hostOf(copy.node())).collect(Collectors.toSet());
  }

  private String hostOf(long node) {
    NodeInfo server = usable.get(node);
    return server == null ? "" : server.host();
  }

  private Placement at(int shard) {
    return draft.placements.get(shard);
  }

  private void set(int shard, Placement placement) {
    tally(draft.placements.set(shard, placement), -1);
    tally(placement, 1);
  }

  private void tally(Placement placement, int change) {
    kept(placement).forEach(copy -> load.merge(copy.node(), change, Integer::sum));
    placement.learners().forEach(copy -> learning.merge(copy.node(), change, Integer::sum));
    Copy primary = placement.primary();
    if (primary != null) {
      leading.merge(primary.node(), change, Integer::sum);
    }
  }

  private int load(long node) {
    return load.getOrDefault(node, 0);
  }

  private int leading(long node) {
    return leading.getOrDefault(node, 0);
  }
}
