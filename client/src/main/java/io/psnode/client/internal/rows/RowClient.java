package io.psnode.client.internal.rows;

import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.api.internal.changes.PageRequest;
import io.psnode.client.internal.call.ClusterWait;
import io.psnode.client.internal.call.EventLoop;
import io.psnode.client.internal.connection.ClientSettings;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.transport.RowsFrame;
import java.security.SecureRandom;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/**
 * Turns operations into a {@link RowCall} and runs it. Values are checked and keys sorted on the
 * caller's thread, outside the event loop's lock. A pull that a restore interrupts is repeated.
 */
public final class RowClient {
  public final RowCalls calls;
  private final EventLoop loop;
  private final ClientSettings settings;

  public RowClient(EventLoop loop, ClientSettings settings) {
    this.loop = loop;
    this.calls =
        new RowCalls(loop, new SecureRandom().nextLong(), settings.element(), FrameSizes.USUAL);
    this.settings = settings;
  }

  public Deadline deadline() {
    return Deadline.after(settings.timeout());
  }

  public int shardCount(Deadline deadline) {
    return ClusterWait.shardCount(loop, deadline);
  }

  public RowCall run(List<TableOperation> operations, StepContext context, Deadline deadline) {
    try {
      return loop.run(plan(operations, context, deadline));
    } catch (PsException.RolledBack restored) {
      return afterRestore(restored, operations, context, deadline);
    }
  }

  public CompletableFuture<RowCall> submit(
      List<TableOperation> operations, StepContext context, Deadline deadline) {
    RowCall call;
    try {
      call = plan(operations, context, deadline);
    } catch (PsException.RolledBack restored) {
      return CompletableFuture.failedFuture(restored);
    }
    return loop.submit(call)
        .exceptionallyCompose(
            failure ->
                failure instanceof PsException.RolledBack restored
                    ? CompletableFuture.completedFuture(
                        afterRestore(restored, operations, context, deadline))
                    : CompletableFuture.failedFuture(failure));
  }

  /** A pull is repeated on the restored table. A write was meant for the old one, and fails. */
  private RowCall afterRestore(
      PsException restored,
      List<TableOperation> operations,
      StepContext context,
      Deadline deadline) {
    boolean repeatable =
        !context.endsStep() && operations.stream().allMatch(TableOperation::isRead);
    try {
      for (TableRef table : operations.stream().map(TableOperation::table).distinct().toList()) {
        table.reopen(deadline);
        if (!repeatable) {
          table.takeRollback();
        }
      }
    } catch (PsException e) {
      if (repeatable) {
        throw e;
      }
      restored.addSuppressed(e);
    }
    if (!repeatable) {
      throw restored;
    }
    return loop.run(plan(operations, context, deadline));
  }

  /**
   * Checks the operations and sorts their keys by shard. Nothing has been sent when this throws.
   */
  private RowCall plan(List<TableOperation> operations, StepContext context, Deadline deadline) {
    for (TableOperation operation : operations) {
      if (operation.table().calls() != this) {
        throw ErrorCode.INVALID.exception(
            "table '" + operation.table().name() + "' belongs to another client");
      }
      if (context.endsStep() && !operation.isRead() && operation.op() != Section.PUSH) {
        throw ErrorCode.INVALID.exception(
            "a sync step takes only pushes and pulls; run other writes as a batch of their own");
      }
      operation.table().followOwnRestores(deadline);
    }
    shardCount(deadline);
    RowCall call = calls.batch(operations, context, deadline);
    requireNoRollback(operations);
    return call;
  }

  /** A pull follows a restore with no error, so the next write is what tells the trainer. */
  private static void requireNoRollback(List<TableOperation> operations) {
    String name = null;
    for (TableOperation operation : operations) {
      if (!operation.isRead() && operation.table().takeRollback()) {
        name = operation.table().name();
      }
    }
    if (name != null) {
      throw ErrorCode.ROLLED_BACK.exception(
          "table '"
              + name
              + "' was rolled back since its last write, by a restore or after a loss of writes; status lists the event");
    }
  }

  /** Fetches one page of one shard into the operation's arrays. */
  public RowTransfer scan(TableOperation operation, int shard, Deadline deadline) {
    RowTransfer page =
        new RowTransfer(operation, calls.pool.take(), shardCount(deadline), Section.FLOAT32);
    RowCall call = calls.withoutParts(List.of(page), StepContext.NO_GROUP, deadline);
    call.addPart(shard, RowsFrame.READ).add(page, 0, operation.keys().length);
    loop.run(call);
    return page;
  }

  /** The id of the cluster, once {@link #shardCount} has answered. */
  public String clusterId() {
    return Objects.requireNonNullElse(loop.nodes.clusterId(), "");
  }

  /**
   * Fetches pages of change streams or exports in one call, and returns them in order.
   *
   * @param any a table of this client; each request names its own
   */
  public List<ChangePage> readPages(TableRef any, List<PageRequest> requests, Deadline deadline) {
    shardCount(deadline);
    return loop.run(calls.pages(any, requests, deadline)).pages();
  }
}
