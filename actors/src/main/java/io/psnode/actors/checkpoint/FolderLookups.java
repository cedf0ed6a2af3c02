package io.psnode.actors.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.CheckpointListing;
import io.psnode.shards.checkpoint.KeyPages;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.rows.Records;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.table.TableMark;
import io.psnode.transport.Calls;
import io.psnode.transport.CheckpointCalls;
import io.psnode.transport.CheckpointCalls.Info;
import io.psnode.transport.NamespaceCalls;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;

/** Answers the calls that only look at the checkpoint folder, or delete from it. They block. */
final class FolderLookups {
  private final ActorHost host;

  FolderLookups(ActorHost host) {
    this.host = host;
  }

  static Info infoOf(Manifest saved, String blob) {
    Manifest.Base base = saved.base();
    return new Info(
        saved.name(),
        saved.createdMillis(),
        base == null ? null : base.name(),
        saved.tables().stream().map(TableDef::name).toList(),
        saved.rows(),
        saved.bytes(),
        blob,
        saved.training().groupSteps());
  }

  CheckpointCalls.Listing list(String namespace) {
    return new CheckpointCalls.Listing(
        host.store(namespace).list().readable().stream().map(saved -> infoOf(saved, "")).toList());
  }

  NamespaceCalls.Listing sizes() {
    List<NamespaceCalls.Size> sizes = new ArrayList<>();
    for (String namespace : host.storedNamespaces()) {
      CheckpointListing listing = host.store(namespace).list();
      int count = listing.readable().size() + listing.unreadable().size();
      long bytes = listing.readable().stream().mapToLong(Manifest::bytes).sum();
      if (count > 0) {
        sizes.add(new NamespaceCalls.Size(namespace, 0, 0, 0, count, bytes));
      }
    }
    return new NamespaceCalls.Listing(sizes);
  }

  Info describe(String namespace, CheckpointCalls.Name request) {
    ClusterState state = host.state();
    if (request.name() == null && !state.ready()) {
      throw ErrorCode.RETRY.refusal("the cluster is still looking for a sound checkpoint");
    }
    Manifest saved =
        request.name() != null
            ? host.store(namespace).read(request.name())
            : host.store(namespace).list().latest(CheckpointNotes.damaged(state, namespace));
    return infoOf(saved, saved.blob());
  }

  Calls.None delete(String namespace, CheckpointCalls.Name request) {
    CheckpointNotes.PendingRestore pending = CheckpointNotes.pending(host.state());
    if (pending != null
        && pending.request().namespace().equals(namespace)
        && pending.source().name().equals(request.name())) {
      throw ErrorCode.CONFLICT.refusal("checkpoint " + request.name() + " is being restored");
    }
    host.claimStore();
    host.store(namespace).delete(Objects.requireNonNullElse(request.name(), ""));
    return new Calls.None();
  }

  CheckpointCalls.SavedTable table(String namespace, CheckpointCalls.TableRequest request) {
    Manifest saved = host.store(namespace).read(request.name());
    TableDef table = saved.pick(List.of(request.table())).get(0);
    List<Long> ticks = new ArrayList<>();
    long fingerprint = 0;
    boolean hasFingerprint = true;
    for (Manifest.Part part : saved.shards()) {
      TableMark mark = part.markOf(table.id());
      ticks.add(mark == null ? 0 : mark.tick());
      hasFingerprint &= mark == null || mark.lastWrite() != null;
      fingerprint += mark == null ? 0 : Objects.requireNonNullElse(mark.lastWrite(), 0L);
    }
    // Without a cluster's id the ticks belong to no history, and an export compares the rows.
    boolean committed =
        saved.shards().stream().noneMatch(part -> part.storeId() == Manifest.Part.UNCOMMITTED);
    return new CheckpointCalls.SavedTable(
        committed ? Objects.requireNonNullElse(saved.clusterId(), "") : "",
        table,
        ticks,
        hasFingerprint ? HexFormat.of().toHexDigits(fingerprint) : null);
  }

  CheckpointCalls.KeysPage keys(String namespace, CheckpointCalls.KeysRequest request) {
    Chain chain = host.store(namespace).chain(request.name());
    TableDef table = chain.last().pick(List.of(request.table())).get(0);
    KeyPages.Page page = KeyPages.read(chain, table, request.shard(), request.cursor());
    return new CheckpointCalls.KeysPage(
        chain.shardCount(),
        table.dim(),
        base64(page.removed()),
        base64(page.added()),
        page.cursor());
  }

  private static String base64(long[] values) {
    ByteBuffer bytes = Records.wrap(new byte[Long.BYTES * values.length]);
    bytes.asLongBuffer().put(values);
    return Base64.getEncoder().encodeToString(Records.unwrap(bytes));
  }
}
