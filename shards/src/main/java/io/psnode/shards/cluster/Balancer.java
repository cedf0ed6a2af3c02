package io.psnode.shards.cluster;

import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * One pass that moves placements towards the goal: the wanted number of copies, on different hosts
 * where there are any, spread evenly. A copy moves by building its successor first.
 */
final class Balancer {
  /** More at once would only share the same link, and delay the writes that use it too. */
  private static final int MAX_LEARNERS_PER_SERVER = 4;

  private final ClusterState.Draft draft;
  private final Map<Long, NodeInfo> usable = new LinkedHashMap<>();
  private final Members members;
  private final int wanted;
  private final long hosts;
  private final Backoff backoff;
  private final long nowMillis;
  private final Map<Long, Integer> load = new HashMap<>();
  private final Map<Long, Integer> leading = new HashMap<>();
  private final Map<Long, Integer> learning = new HashMap<>();

  Balancer(
      ClusterState.Draft draft,
      List<NodeInfo> servers,
      Members members,
      int copies,
      Backoff backoff,
      long nowMillis) {
    this.draft = draft;
    this.members = members;
    this.wanted = Math.min(copies, servers.size());
    this.hosts = servers.stream().map(NodeInfo::host).distinct().count();
    this.backoff = backoff;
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
      } else if (members.healthy(primary.node())) {
        trim(shard);
        grow(shard);
      }
    }
    // A server that looks lost may be back in a moment, and repairs come before tidiness.
    boolean whole =
        draft.placements.stream().allMatch(placement -> kept(placement).size() >= wanted);
    if (whole && members.unreachable().isEmpty()) {
      for (int shard = 0; shard < draft.placements.size(); shard++) {
        moveOneCopy(shard);
      }
      if (draft.placements.stream().allMatch(placement -> placement.learners().isEmpty())) {
        for (int shard = 0; shard < draft.placements.size(); shard++) {
          movePrimary(shard);
        }
      }
    }
  }

  /** Empty copies are level with each other, so all of them start in sync. */
  private void placeEmpty(int shard) {
    List<Copy> copies = new ArrayList<>();
    while (copies.size() < wanted) {
      long node =
          candidates(copies).stream().min(Comparator.comparingInt(this::load)).orElseThrow();
      copies.add(new Copy(node, draft.takeId()));
    }
    copies.sort(Comparator.comparingInt(copy -> leading(copy.node())));
    Placement old = at(shard);
    set(
        shard,
        new Placement(old.epoch() + 1, List.copyOf(copies), List.of(), 0, old.lostBelowId()));
  }

  /** Hands over from, and then drops, the copies that others have made needless. */
  private void trim(int shard) {
    for (Copy learner : at(shard).learners()) {
      if (!usable.containsKey(learner.node())) {
        set(shard, at(shard).without(learner));
      }
    }
    if (at(shard).retiring() != 0 && kept(at(shard)).size() < wanted) {
      set(shard, at(shard).withRetiring(0)); // Its successor failed.
    }
    List<Copy> keptInSync = kept(at(shard)).stream().filter(at(shard).inSync()::contains).toList();
    if (keptInSync.size() < wanted) {
      return;
    }
    List<Copy> survivors = keptInSync.subList(0, wanted);
    if (!survivors.contains(at(shard).primary())) {
      Copy heir =
          survivors.stream()
              .min(Comparator.comparingInt(copy -> leading(copy.node())))
              .orElseThrow();
      set(shard, at(shard).promoting(heir));
    }
    for (Copy copy : at(shard).copies()) {
      if (!survivors.contains(copy)) {
        set(shard, at(shard).without(copy));
      }
    }
  }

  private void grow(int shard) {
    if (kept(at(shard)).size() < wanted) {
      target(shard, kept(at(shard))).ifPresent(node -> addLearner(shard, node));
    }
  }

  private void moveOneCopy(int shard) {
    Placement placement = at(shard);
    if (!placement.learners().isEmpty() || !kept(placement).equals(placement.inSync())) {
      return;
    }
    boolean crowded = hostsOf(placement.inSync()).size() < Math.min(wanted, hosts);
    int heaviest = usable.keySet().stream().mapToInt(this::load).max().orElse(0);
    List<Copy> heaviestFirst = new ArrayList<>(placement.inSync());
    heaviestFirst.sort(Comparator.comparingInt((Copy copy) -> load(copy.node())).reversed());
    for (Copy copy : heaviestFirst) {
      List<Copy> others = placement.inSync().stream().filter(other -> !other.equals(copy)).toList();
      Optional<Long> target = target(shard, others);
      if (target.isEmpty()) {
        continue;
      }
      boolean newHost = !hostsOf(others).contains(hostOf(target.get()));
      boolean sharesHost = hostsOf(others).contains(hostOf(copy.node()));
      // Taking only from the heaviest means that no copy has to move twice.
      boolean amongHeaviest = load(copy.node()) == heaviest || hosts > 1;
      boolean evens = amongHeaviest && load(copy.node()) >= load(target.get()) + 2;
      if (crowded ? sharesHost && newHost : evens && (newHost || sharesHost)) {
        set(shard, placement.withRetiring(copy.node()));
        addLearner(shard, target.get());
        return;
      }
    }
  }

  private void movePrimary(int shard) {
    Placement placement = at(shard);
    if (kept(placement).equals(placement.inSync())) {
      int own = leading(placement.inSync().get(0).node());
      placement.backups().stream()
          .min(Comparator.comparingInt(backup -> leading(backup.node())))
          .filter(backup -> own >= leading(backup.node()) + 2)
          .ifPresent(backup -> set(shard, placement.promoting(backup)));
    }
  }

  /** The lightest server that may take a copy beside {@code others}, unless it is busy learning. */
  private Optional<Long> target(int shard, List<Copy> others) {
    return candidates(others).stream()
        .filter(node -> at(shard).copyOn(node) == null && !backoff.banned(shard, node, nowMillis))
        .min(Comparator.comparingInt(this::load))
        .filter(node -> learning.getOrDefault(node, 0) < MAX_LEARNERS_PER_SERVER);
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
