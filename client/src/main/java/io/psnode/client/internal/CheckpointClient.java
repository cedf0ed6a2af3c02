package io.psnode.client.internal;

import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.client.Checkpoint;
import io.psnode.client.Checkpoints;
import io.psnode.client.SaveOptions;
import io.psnode.transport.Calls;
import io.psnode.transport.CheckpointCalls;
import io.psnode.transport.CheckpointCalls.Info;
import java.time.Duration;
import java.time.Instant;
import java.util.Base64;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** The checkpoint calls of one client. */
public final class CheckpointClient implements Checkpoints {
  private final Client client;
  private final Duration timeout;
  private final LongConsumer bytesDone;

  CheckpointClient(Client client, Duration timeout) {
    this(client, timeout, bytes -> {});
  }

  private CheckpointClient(Client client, Duration timeout, LongConsumer bytesDone) {
    this.client = client;
    this.timeout = timeout;
    this.bytesDone = bytesDone;
  }

  /** A copy that reports the progress of a save or restore about once a second. */
  public CheckpointClient reportingTo(LongConsumer listener) {
    return new CheckpointClient(client, timeout, listener);
  }

  @Override
  public Checkpoint save(SaveOptions options) {
    return await(
        CheckpointCalls.SAVE,
        new CheckpointCalls.Save(
            ServerJobs.newRequestId(),
            options.name().orElse(null),
            options.tables(),
            options.incremental(),
            Base64.getEncoder().encodeToString(options.blob())));
  }

  @Override
  public Checkpoint restore() {
    return restore(null);
  }

  @Override
  public Checkpoint restore(@Nullable String name) {
    return awaitRestore(name, List.of());
  }

  @Override
  public Checkpoint restore(@Nullable String name, List<String> tables) {
    if (tables.isEmpty()) {
      throw ErrorCode.INVALID.exception("tables is empty; name some, or leave it out for all");
    }
    return awaitRestore(name, tables);
  }

  private Checkpoint awaitRestore(@Nullable String name, List<String> tables) {
    Checkpoint restored =
        await(
            CheckpointCalls.RESTORE,
            new CheckpointCalls.Restore(ServerJobs.newRequestId(), name, tables));
    client.tables.restored(tables.isEmpty() ? restored.tables() : tables);
    return restored;
  }

  @Override
  public Checkpoint restore(@Nullable String name, Map<String, String> rename) {
    return restore(name, List.of(), rename);
  }

  /** Restores {@code tables} or, if there are none, the renamed ones. */
  public Checkpoint restore(
      @Nullable String name, List<String> tables, Map<String, String> rename) {
    Checkpoint restored =
        await(
            CheckpointCalls.RESTORE_AS,
            new CheckpointCalls.RestoreAs(ServerJobs.newRequestId(), name, tables, rename));
    Collection<String> picked = tables.isEmpty() ? rename.keySet() : tables;
    client.tables.restored(
        picked.stream().map(table -> rename.getOrDefault(table, table)).toList());
    return restored;
  }

  @Override
  public List<String> names() {
    return client
        .call(CheckpointCalls.LIST, new Calls.None(), CheckpointCalls.Listing.class)
        .checkpoints()
        .stream()
        .map(Info::name)
        .toList();
  }

  @Override
  public Checkpoint get(String name) {
    return describe(name);
  }

  @Override
  public Optional<Checkpoint> latest() {
    try {
      return Optional.of(describe(null));
    } catch (PsException.NotFound none) {
      return Optional.empty();
    }
  }

  @Override
  public void delete(String name) {
    client.call(CheckpointCalls.DELETE, new CheckpointCalls.Name(name), Calls.None.class);
  }

  private Checkpoint describe(@Nullable String name) {
    return new Described(
        client.call(CheckpointCalls.DESCRIBE, new CheckpointCalls.Name(name), Info.class));
  }

  private Checkpoint await(String method, Object request) {
    return new Described(
        Objects.requireNonNull(
            new ServerJobs(client, timeout, bytesDone).await(method, request).checkpoint()));
  }

  private record Described(Info info) implements Checkpoint {
    @Override
    public String name() {
      return info.name();
    }

    @Override
    public Instant created() {
      return Instant.ofEpochMilli(info.createdMillis());
    }

    @Override
    public Optional<String> base() {
      return Optional.ofNullable(info.base());
    }

    @Override
    public List<String> tables() {
      return List.copyOf(info.tables());
    }

    @Override
    public long rows() {
      return info.rows();
    }

    @Override
    public long bytes() {
      return info.bytes();
    }

    @Override
    public byte[] blob() {
      return Base64.getDecoder().decode(info.blob());
    }

    @Override
    public Map<String, Long> groupSteps() {
      return Map.copyOf(info.groupSteps());
    }

    @Override
    public String toString() {
      return "checkpoint " + name() + " of " + tables() + " at " + created();
    }
  }
}
