package io.psnode.client.internal.table;

import io.psnode.api.internal.TableDef;
import io.psnode.client.internal.connection.ClientSettings;
import io.psnode.transport.Json;
import java.io.Serializable;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The serialized form of a table or tensor. */
record SerializedTable(Origin origin, byte[] definitionJson) implements Serializable {
  private static final long serialVersionUID = 1;

  /**
   * The client's only shared state. Deserialized tables share one client for each cluster, because
   * nobody closes them, and Spark deserializes one for every task.
   */
  private static final Map<Cluster, TableClient> SHARED = new ConcurrentHashMap<>();

  /** One cluster, and how to reach it. */
  record Cluster(ClientSettings settings, @Nullable String id) implements Serializable {}

  /**
   * Where a table came from.
   *
   * @param version a layout version that has the table, so that a node that is behind does not
   *     answer that the table is unknown
   */
  record Origin(Cluster cluster, long version) implements Serializable {}

  static SerializedTable of(Origin origin, TableDef definition) {
    return new SerializedTable(origin, Json.write(definition));
  }

  private Object readResolve() {
    TableDef table = Json.read(TableDef.class, definitionJson);
    return table.dense()
        ? new DenseHandle(0, table, this::sharedClient, this::origin)
        : new SparseHandle(0, table, this::sharedClient, this::origin);
  }

  private TableClient sharedClient() {
    TableClient client =
        SHARED.computeIfAbsent(
            origin.cluster(), cluster -> new TableClient(cluster.settings(), cluster.id()));
    client.loop.locked(() -> client.loop.nodes.sawVersion(origin.version()));
    return client;
  }
}
