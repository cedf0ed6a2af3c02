package io.psnode.serving;

import io.psnode.client.internal.connection.ClientSettings;
import io.psnode.serving.source.SavedModel;
import io.psnode.serving.table.WeightType;
import java.util.Set;
import java.util.function.Supplier;

/**
 * What a replica serves. Its address, memory and credentials are those of any node.
 *
 * @param tables empty for all of the namespace
 */
public record ReplicaSettings(String namespace, Set<String> tables, WeightType type, From from) {
  public sealed interface From {}

  /** The client must be one of the replica's namespace. */
  public record Cluster(ClientSettings client) implements From {}

  /** They are opened once the replica listens, since that may take long. */
  public record Files(String address, Supplier<SavedModel> open) implements From {}
}
