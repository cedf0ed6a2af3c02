package io.psnode.shards.state;

import io.psnode.api.internal.TableDef;
import io.psnode.shards.replica.Placement;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * All that the coordinator has decided, as one small immutable value.
 *
 * @param version grows with every commit that is more than {@link QueueProgress}
 * @param nextId the next id for a table, a group or a copy; they share it so that ids give an order
 * @param voters a decision holds once a quorum of them has it; the first breaks ties
 * @param formerVoters while the voters change, the set before, which must hold the decision too
 * @param placements one for each shard; empty until enough servers are up
 * @param ready whether clients are served
 * @param queueRevision grows with every other commit, and with every ticket that a queue hands out
 * @param notes small key-value facts, such as the latest checkpoint, that outlive a coordinator
 */
public record ClusterState(
    long version,
    int nextId,
    List<Long> voters,
    List<Long> formerVoters,
    List<NodeInfo> nodes,
    List<Placement> placements,
    boolean ready,
    Catalog catalog,
    List<Group> groups,
    List<DataQueueState> queues,
    long queueRevision,
    List<Event> events,
    Map<String, String> notes) {
  private static final int EVENTS_KEPT = 100;
  private static final int MAX_EVENT_CHARS = 600;

  /** What a node knows before it has heard from a coordinator. */
  public static final ClusterState UNKNOWN = initial(List.of());

  public static ClusterState initial(List<Long> voters) {
    return new ClusterState(
        0,
        1,
        voters,
        List.of(),
        List.of(),
        List.of(),
        false,
        Catalog.EMPTY,
        List.of(),
        List.of(),
        0,
        List.of(),
        Map.of());
  }

  /** Whether this comes after {@code other}, among the states of one coordinator. */
  public boolean isNewerThan(ClusterState other) {
    return version == other.version ? queueRevision > other.queueRevision : version > other.version;
  }

  public @Nullable NodeInfo node(long id) {
    for (int i = 0; i < nodes.size(); i++) {
      if (nodes.get(i).id() == id) {
        return nodes.get(i);
      }
    }
    return null;
  }

  /** Whether this state was decided after the coordinator heard of this run of the node. */
  public boolean knowsRunOf(NodeInfo node) {
    NodeInfo known = node(node.id());
    return known != null && known.run().equals(node.run());
  }

  /** Whether these nodes together can commit a decision. */
  public boolean isQuorum(Collection<Long> ids) {
    return isQuorum(voters, ids) && (formerVoters.isEmpty() || isQuorum(formerVoters, ids));
  }

  /** A majority, or exactly half with the first voter. Any two such sets share a voter. */
  public static boolean isQuorum(List<Long> voters, Collection<Long> ids) {
    int count = 0;
    for (int i = 0; i < voters.size(); i++) {
      count += ids.contains(voters.get(i)) ? 1 : 0;
    }
    return 2 * count > voters.size()
        || (count > 0 && 2 * count == voters.size() && ids.contains(voters.get(0)));
  }

  public @Nullable Group group(int id) {
    for (int i = 0; i < groups.size(); i++) {
      if (groups.get(i).def().id() == id) {
        return groups.get(i);
      }
    }
    return null;
  }

  /** The shards whose share of some table is gone. */
  public List<Integer> lostShards() {
    int oldest =
        catalog.tables().stream().mapToInt(table -> table.id()).min().orElse(Integer.MAX_VALUE);
    return IntStream.range(0, placements.size())
        .filter(shard -> oldest < placements.get(shard).lostBelowId())
        .boxed()
        .toList();
  }

  /** Whether a shard has lost its share of this table. */
  public boolean isIncomplete(TableDef table) {
    return placements.stream().anyMatch(placement -> table.id() < placement.lostBelowId());
  }

  public List<Integer> incompleteTableIds() {
    return catalog.tables().stream().filter(this::isIncomplete).map(TableDef::id).toList();
  }

  /** Whether the cluster is one node with no table or group, so that giving it up loses nothing. */
  public boolean isUnused() {
    return nodes.size() <= 1
        && catalog.tables().isEmpty()
        && catalog.staged().isEmpty()
        && groups.isEmpty();
  }

  public Policy policy() {
    return Policy.of(nodes);
  }

  /** A changed copy. */
  public ClusterState edit(Consumer<Draft> change) {
    Draft draft = new Draft(this);
    change.accept(draft);
    return draft.build();
  }

  /** A state while it is being changed. */
  public static final class Draft {
    public long version;
    private int nextId;
    public final List<Long> voters;
    public List<Long> formerVoters;
    public final List<NodeInfo> nodes;
    public final List<Placement> placements;
    public boolean ready;
    public Catalog catalog;
    public final List<Group> groups;
    public final List<DataQueueState> queues;
    public long queueRevision;
    private final List<Event> events;
    public final Map<String, String> notes;

    public Draft(ClusterState state) {
      version = state.version;
      nextId = state.nextId;
      voters = new ArrayList<>(state.voters);
      formerVoters = state.formerVoters;
      nodes = new ArrayList<>(state.nodes);
      placements = new ArrayList<>(state.placements);
      ready = state.ready;
      catalog = state.catalog;
      groups = new ArrayList<>(state.groups);
      queues = new ArrayList<>(state.queues);
      queueRevision = state.queueRevision;
      events = new ArrayList<>(state.events);
      notes = new HashMap<>(state.notes);
    }

    public @Nullable NodeInfo node(long id) {
      return nodes.stream().filter(node -> node.id() == id).findAny().orElse(null);
    }

    /** Leaves out ids that decisions which are lost for good may have given away. */
    public void skipIds(int count) {
      nextId = Math.addExact(nextId, count);
    }

    public int takeId() {
      nextId = Math.incrementExact(nextId);
      return nextId - 1;
    }

    /** Every node logs the event, and {@code status} lists it. */
    public void record(long timeMillis, boolean alarming, String text) {
      long number = events.isEmpty() ? 1 : events.get(events.size() - 1).number() + 1;
      String shown =
          text.length() > MAX_EVENT_CHARS ? text.substring(0, MAX_EVENT_CHARS) + "..." : text;
      events.add(new Event(number, timeMillis, alarming, shown));
      if (events.size() > EVENTS_KEPT) {
        events.remove(0);
      }
    }

    public ClusterState build() {
      return new ClusterState(
          version,
          nextId,
          List.copyOf(voters),
          formerVoters,
          List.copyOf(nodes),
          List.copyOf(placements),
          ready,
          catalog,
          List.copyOf(groups),
          List.copyOf(queues),
          queueRevision,
          List.copyOf(events),
          Map.copyOf(notes));
    }
  }
}
