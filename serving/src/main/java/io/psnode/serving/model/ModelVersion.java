package io.psnode.serving.model;

import static java.util.stream.Collectors.toMap;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The tables that a replica shows at one time, all of them whole. The set is immutable, while their
 * rows go on changing. It keeps their memory until its last user has closed it. Thread-safe.
 */
public final class ModelVersion implements AutoCloseable {
  private static final int NAMES_LISTED = 20;

  /**
   * What is known of the tables that are not shown.
   *
   * @param loading those that will be, once they are whole
   * @param formerNames the last name of each id that was shown before
   * @param highestId of any table that the replica has heard of
   */
  public record Unserved(List<TableDef> loading, Map<Integer, String> formerNames, int highestId) {
    public static final Unserved NONE = new Unserved(List.of(), Map.of(), Integer.MAX_VALUE);
  }

  private final @Nullable String identity;
  private final List<ServedTable> tables;
  private final Map<Integer, ServedTable> byId;
  private final Map<String, ServedTable> byName;
  private final Unserved unserved;
  private final AtomicInteger users = new AtomicInteger(1);

  public ModelVersion(@Nullable String identity, List<ServedTable> tables, Unserved unserved) {
    this.identity = identity;
    this.tables = List.copyOf(tables);
    this.byId = tables.stream().collect(toMap(table -> table.def().id(), Function.identity()));
    this.byName = tables.stream().collect(toMap(table -> table.def().name(), Function.identity()));
    this.unserved = unserved;
    tables.forEach(table -> table.rows().retain());
  }

  /**
   * What clients know as the cluster's id. It is the same on all replicas of one cluster or one
   * saved model, and so are their tables' ids. Null until the replica has loaded.
   */
  public @Nullable String identity() {
    return identity;
  }

  public List<ServedTable> tables() {
    return tables;
  }

  /** Another replica may be ahead, so a client can know of a table that this one is yet to load. */
  public ServedTable withId(int id) {
    ServedTable table = byId.get(id);
    if (table != null) {
      return table;
    } else if (identity == null
        || id > unserved.highestId()
        || unserved.loading().stream().anyMatch(def -> def.id() == id)) {
      throw ErrorCode.RETRY.refusal("this replica has not loaded the table yet");
    }
    throw ErrorCode.ROLLED_BACK.refusal("the table was restored or dropped; open it again");
  }

  /** For a handle whose table had this id. It follows a rename, and else goes by the name. */
  public ServedTable reopen(String name, int id) {
    ServedTable same = byId.get(id);
    return same != null ? same : named(unserved.formerNames().getOrDefault(id, name));
  }

  public ServedTable named(String name) {
    ServedTable table = byName.get(name);
    if (table != null) {
      return table;
    } else if (identity == null
        || unserved.loading().stream().anyMatch(def -> def.name().equals(name))) {
      throw ErrorCode.RETRY.refusal("this replica is still loading '" + name + "'");
    }
    throw ErrorCode.NOT_FOUND.refusal(
        "this replica has no table '%s'; it has %s%s"
            .formatted(
                name,
                byName.keySet().stream().sorted().limit(NAMES_LISTED).toList(),
                byName.size() > NAMES_LISTED ? " and more" : ""));
  }

  /** False if its last user has closed it. */
  boolean tryRetain() {
    return users.getAndUpdate(count -> count == 0 ? 0 : count + 1) > 0;
  }

  @Override
  public void close() {
    if (users.decrementAndGet() == 0) {
      tables.forEach(table -> table.rows().release());
    }
  }
}
