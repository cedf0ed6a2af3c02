package io.psnode.serving.wire;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.psnode.actors.settings.NodeSettings;
import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Layout;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.serving.model.ModelVersion;
import io.psnode.serving.model.ServedModel;
import io.psnode.serving.model.ServedTable;
import io.psnode.serving.table.NearestQuery;
import io.psnode.serving.table.NearestSearch;
import io.psnode.transport.Calls;
import io.psnode.transport.Handshake;
import io.psnode.transport.Json;
import io.psnode.transport.ServingCalls;
import io.psnode.transport.Status;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** Answers handshakes and CALL frames, so that a replica looks like a cluster of one shard. */
public record ReplicaMethods(
    NodeSettings settings,
    HostPort address,
    ServedModel model,
    NearestSearch search,
    Supplier<Status> status) {
  /** A replica's layout never changes. Clients choose among replicas by themselves. */
  static final long LAYOUT_VERSION = 1;

  static Refusal readOnly() {
    return ErrorCode.DENIED.refusal(
        "this is a replica, which is read-only; connect to its cluster");
  }

  Handshake.Welcome admit(Handshake.Hello hello) {
    if (!hello.role().equals(Handshake.CLIENT)) {
      throw ErrorCode.DENIED.refusal(
          address + " is a replica, and no member of a cluster; take it out of --seeds");
    }
    settings.tokens.require(hello.token());
    String identity = model.identity();
    if (hello.clusterName() != null && !hello.clusterName().equals(settings.clusterName)) {
      throw ErrorCode.DENIED.refusal(
          "--cluster-name differs: %s has '%s', not '%s'"
              .formatted(address, settings.clusterName, hello.clusterName()));
    } else if (identity != null
        && hello.clusterId() != null
        && !identity.equals(hello.clusterId())) {
      throw ErrorCode.DENIED.refusal(
          "%s serves another model than the one that this client connected to (%s, not %s); connect again"
              .formatted(address, identity, hello.clusterId()));
    }
    return new Handshake.Welcome(
        settings.clusterName,
        identity,
        new Handshake.Node(0, address.toString(), "", Map.of()),
        true,
        hello.namespace());
  }

  /** It does not block, and never throws. */
  CompletableFuture<?> call(ModelVersion version, String namespace, String method, byte[] json) {
    try {
      return switch (method) {
        case Calls.PING -> completedFuture(new Calls.None());
        case Calls.LAYOUT -> completedFuture(layout(version));
        case Calls.STATUS -> completedFuture(status(Json.read(Calls.StatusRequest.class, json)));
        case Calls.OPEN, Calls.LIST, ServingCalls.NEAREST -> {
          model.requireNamespace(Namespaces.checkName(namespace));
          yield tableCall(version, method, json);
        }
        default -> throw readOnly();
      };
    } catch (Refusal | PsException.Invalid refused) {
      return CompletableFuture.failedFuture(refused);
    }
  }

  private Layout layout(ModelVersion version) {
    List<String> nodes = List.of(address.toString());
    return version.identity() == null
        ? new Layout(0, false, status.get().waitingFor(), List.of(), List.of(), true)
        : new Layout(LAYOUT_VERSION, true, "", nodes, List.of(new Layout.Route(1, 0)), true);
  }

  private Status status(Calls.StatusRequest request) {
    if (request.digest()) {
      throw ErrorCode.INVALID.refusal("a replica has no optimizer state, and so no digest");
    }
    return status.get();
  }

  private CompletableFuture<?> tableCall(ModelVersion version, String method, byte[] json) {
    if (version.identity() == null) {
      throw ErrorCode.RETRY.refusal("this replica is waiting for " + status.get().waitingFor());
    } else if (method.equals(Calls.LIST)) {
      return completedFuture(
          new Calls.Tables(
              LAYOUT_VERSION, version.tables().stream().map(ServedTable::def).toList()));
    } else if (method.equals(Calls.OPEN)) {
      Calls.Reopen open = Json.read(Calls.Reopen.class, json);
      ServedTable table = version.reopen(open.name(), open.id());
      return completedFuture(new Calls.Table(LAYOUT_VERSION, table.def(), false, List.of()));
    }
    ServingCalls.Nearest request = Json.read(ServingCalls.Nearest.class, json);
    ServedTable table = version.withId(request.id()).requireSparse();
    float[] vector = decode(request.vector());
    return search.start(
        table.rows(), new NearestQuery(vector, table.def().dim(), request.k(), request.metric()));
  }

  private static float[] decode(String base64) {
    try {
      byte[] bytes = Base64.getDecoder().decode(base64);
      if (bytes.length % Float.BYTES != 0) {
        throw new IllegalArgumentException("it ends within a value");
      }
      float[] vector = new float[bytes.length / Float.BYTES];
      ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().get(vector);
      return vector;
    } catch (IllegalArgumentException malformed) {
      throw ErrorCode.INVALID.refusal("vector is not float32 in Base64: " + malformed.getMessage());
    }
  }
}
