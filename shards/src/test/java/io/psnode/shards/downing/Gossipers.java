package io.psnode.shards.downing;

import static java.util.stream.Collectors.toSet;

import io.psnode.shards.downing.GossipView.Standing;
import io.psnode.shards.downing.GossipView.Suspicion;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;

/**
 * Real resolvers on a model of Pekko's heartbeats, gossip and leader, with the default timings. A
 * node's id is also its address, and the lowest is the oldest.
 */
final class Gossipers {
  private static final int STEP_MILLIS = 250;
  private static final int PATIENCE_MILLIS = 7_000;

  /** One observer's suspicions. Only it changes them, so the later edition wins. */
  private record Row(int edition, Set<Long> subjects) {}

  /** One version of the gossip. */
  private record Gossip(Map<Long, Standing> members, Set<Long> removed, Map<Long, Row> rows) {
    Gossip merge(Gossip other) {
      Gossip both = new Gossip(new TreeMap<>(members), new HashSet<>(removed), new HashMap<>(rows));
      other.members.forEach(
          (id, theirs) -> both.members.merge(id, theirs, (a, b) -> a.compareTo(b) > 0 ? a : b));
      other.rows.forEach(
          (id, theirs) -> both.rows.merge(id, theirs, (a, b) -> a.edition > b.edition ? a : b));
      both.removed.addAll(other.removed);
      both.members.keySet().removeAll(both.removed);
      both.rows.keySet().removeAll(both.removed);
      return both;
    }

    Row row(long observer) {
      return rows.getOrDefault(observer, new Row(0, Set.of()));
    }

    Set<Suspicion> suspicions() {
      Set<Suspicion> all = new HashSet<>();
      rows.forEach((id, row) -> row.subjects.forEach(other -> all.add(new Suspicion(id, other))));
      all.removeIf(suspicion -> !suspicion.within(members.keySet()));
      return all;
    }
  }

  final Random random;
  private final Map<Long, Gossiper> nodes = new TreeMap<>();
  private final Set<Set<Long>> cuts = new HashSet<>();
  long nowMillis;

  /** Runs right after a node has downed others, before it has told anyone. */
  Consumer<Long> afterDowning = judge -> {};

  /** How many others each node watches, not counting those that it suspects. */
  int watched = 9;

  Gossipers(long seed, int count) {
    random = new Random(seed * 0x9E3779B97F4A7C15L);
    Map<Long, Standing> members = new TreeMap<>();
    for (long id = 1; id <= count; id++) {
      members.put(id * 10, Standing.UP);
    }
    members.keySet().forEach(id -> nodes.put(id, new Gossiper(id, members)));
  }

  List<Long> running() {
    return nodes.keySet().stream().filter(id -> !node(id).stopped).toList();
  }

  /** Leaves out a joiner whose only contact died before it told anyone: it never gets a vote. */
  List<Long> up() {
    return running().stream().filter(id -> node(id).gossip.members.get(id) == Standing.UP).toList();
  }

  /** The members that a node lists, the downed ones too. */
  Set<Long> membersAt(long id) {
    return node(id).gossip.members.keySet();
  }

  Resolver resolver(long id) {
    return node(id).resolver;
  }

  void crash(long id) {
    node(id).stopped = true;
  }

  void freeze(long id, long millis) {
    node(id).frozenUntilMillis = nowMillis + millis;
  }

  void leave(long id) {
    node(id).mark(id, Standing.LEAVING);
  }

  void join(long id, long through) {
    if (!nodes.containsKey(id)) {
      node(through).mark(id, Standing.JOINING);
      nodes.put(id, new Gossiper(id, Map.of()));
      node(id).gossip = node(through).gossip;
    }
  }

  void cut(long one, long other) {
    if (one != other) {
      cuts.add(Set.of(one, other));
    }
  }

  /** Cuts a side off from all other nodes. */
  void split(List<Long> side) {
    for (long other : nodes.keySet()) {
      if (!side.contains(other)) {
        side.forEach(one -> cut(one, other));
      }
    }
  }

  void heal() {
    cuts.clear();
  }

  void run(long millis) {
    for (long end = nowMillis + millis; nowMillis < end; nowMillis += STEP_MILLIS) {
      for (Gossiper node : nodes.values()) {
        if (node.awake()) {
          node.step();
        }
      }
    }
  }

  private Gossiper node(long id) {
    return nodes.get(id);
  }

  private final class Gossiper {
    final long id;
    final Resolver resolver;
    final Map<Long, Long> suspectAtMillis = new HashMap<>();
    Gossip gossip;
    Set<Long> seenBy = new HashSet<>();
    boolean stopped;
    long frozenUntilMillis;

    Gossiper(long id, Map<Long, Standing> members) {
      this.id = id;
      this.resolver = new Resolver(id, PATIENCE_MILLIS, nowMillis);
      this.gossip = new Gossip(members, Set.of(), Map.of());
    }

    boolean awake() {
      return !stopped && nowMillis >= frozenUntilMillis;
    }

    void step() {
      resolve();
      detectFailures();
      List<Long> peers = new ArrayList<>(gossip.members.keySet());
      peers.removeIf(peer -> peer == id || suspects(peer));
      boolean ending = gossip.members.get(id).compareTo(Standing.EXITING) >= 0;
      for (int left = ending ? 5 : random.nextInt(2); left > 0 && !peers.isEmpty(); left--) {
        Gossiper peer = node(peers.get(random.nextInt(peers.size())));
        if (reaches(peer) && peer.reaches(this) && peer.heeds(id)) {
          peer.receive(this);
          receive(peer);
        }
      }
      stopped = ending;
      lead();
    }

    private void resolve() {
      List<GossipView.Entry> members = new ArrayList<>();
      gossip.members.forEach(
          (member, standing) -> members.add(new GossipView.Entry(member, standing)));
      resolver
          .observe(
              new GossipView(members, members.get(0).id(), gossip.suspicions(), seenBy), nowMillis)
          .ifPresent(
              decision -> {
                decision.down().forEach(member -> mark(member, Standing.DOWN));
                if (decision.reason() != Resolver.Reason.OUTVOTED) {
                  afterDowning.accept(id);
                }
              });
    }

    private void detectFailures() {
      TreeSet<Long> ring = new TreeSet<>(gossip.members.keySet());
      List<Long> others = new ArrayList<>(ring.tailSet(id, false));
      others.addAll(ring.headSet(id));
      Set<Long> subjects = new HashSet<>();
      int left = watched;
      for (long other : others) {
        if (left <= 0 && !suspects(other)) {
          continue;
        }
        if (!reaches(node(other))) {
          long deadline = nowMillis + 3_500 + random.nextInt(1_500);
          if (nowMillis >= suspectAtMillis.computeIfAbsent(other, key -> deadline)) {
            subjects.add(other);
          }
        } else if (suspects(other) && random.nextBoolean()) {
          subjects.add(other); // The next heartbeat is yet to come.
        } else {
          suspectAtMillis.remove(other);
        }
        left -= subjects.contains(other) ? 0 : 1;
      }
      Row row = gossip.row(id);
      if (!subjects.equals(row.subjects)) {
        change(new Gossip(Map.of(), Set.of(), Map.of(id, new Row(row.edition + 1, subjects))));
      }
    }

    /** Joins, leaves and removals wait until all have seen them and none is suspected. */
    private void lead() {
      Set<Long> suspected =
          gossip.suspicions().stream()
              .filter(suspicion -> gossip.members.get(suspicion.observer()) != Standing.DOWN)
              .map(Suspicion::subject)
              .collect(toSet());
      List<Long> needed = with(Standing.UP, Standing.LEAVING);
      List<Long> ending = with(Standing.EXITING, Standing.DOWN);
      if (needed.indexOf(id) != 0
          || !seenBy.containsAll(needed)
          || !ending.containsAll(suspected)) {
        return;
      }
      with(Standing.LEAVING).forEach(member -> mark(member, Standing.EXITING));
      with(Standing.JOINING).forEach(member -> mark(member, Standing.UP));
      change(new Gossip(Map.of(), suspected, Map.of()));
    }

    private List<Long> with(Standing one, Standing... more) {
      return gossip.members.entrySet().stream()
          .filter(entry -> entry.getValue() == one || List.of(more).contains(entry.getValue()))
          .map(Map.Entry::getKey)
          .toList();
    }

    private void receive(Gossiper from) {
      change(from.gossip);
      if (gossip.equals(from.gossip)) {
        seenBy.addAll(from.seenBy);
      }
    }

    void mark(long member, Standing standing) {
      change(new Gossip(Map.of(member, standing), Set.of(), Map.of()));
    }

    private void change(Gossip news) {
      Gossip merged = gossip.merge(news);
      if (!merged.equals(gossip)) {
        gossip = merged;
        seenBy = new HashSet<>();
      }
      seenBy.add(id);
    }

    private boolean heeds(long other) {
      return gossip.members.containsKey(other) && !suspects(other);
    }

    private boolean suspects(long other) {
      return gossip.row(id).subjects.contains(other);
    }

    /** A node does not answer one that it has removed. */
    private boolean reaches(Gossiper other) {
      return other.awake()
          && !cuts.contains(Set.of(id, other.id))
          && !other.gossip.removed.contains(id);
    }
  }
}
