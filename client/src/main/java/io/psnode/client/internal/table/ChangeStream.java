package io.psnode.client.internal.table;

import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import io.psnode.api.internal.changes.ChangeCursor;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.api.internal.changes.ChangeReader;
import io.psnode.api.internal.changes.PageRequest;
import io.psnode.client.Change;
import io.psnode.client.DenseTensor;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.connection.Deadline;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One table's change stream, through restores. It has no end: after a change that has caught up,
 * the next {@link #poll} looks for newer ones. One thread at a time may use it.
 */
public final class ChangeStream {
  /** What one call asks of all shards together, unless one stream alone asks for more. */
  private static final int CALL_BYTES = 8 << 20;

  private final TableHandle table;
  private @Nullable String cursor;
  private @Nullable ChangeReader reader;

  private ChangeStream(TableHandle table, @Nullable String since) {
    this.table = table;
    this.cursor = since;
  }

  public static ChangeStream of(SparseTable table, @Nullable String since) {
    return new ChangeStream((TableHandle) table, since);
  }

  public static ChangeStream of(DenseTensor tensor, @Nullable String since) {
    return new ChangeStream((TableHandle) tensor, since);
  }

  /** A stream of this very table id, for {@link #pollSameIds}. */
  public static ChangeStream ofId(TableClient client, TableDef table, @Nullable String since) {
    return new ChangeStream(client.handleOf(table), since);
  }

  /** The changes up to the first that has caught up. A damaged cursor is refused at once. */
  static Iterable<Change> untilCaughtUp(TableHandle table, @Nullable String since) {
    if (since != null) {
      ChangeCursor.parse(since);
    }
    return () ->
        new Iterator<>() {
          private final ChangeStream stream = new ChangeStream(table, since);
          private boolean caughtUp;

          @Override
          public boolean hasNext() {
            return !caughtUp;
          }

          @Override
          public Change next() {
            if (caughtUp) {
              throw new NoSuchElementException("the reader has caught up");
            }
            Change change = stream.next();
            caughtUp = change.caughtUp();
            return change;
          }
        };
  }

  /** The next change. It is empty only if it has caught up. */
  public Change next() {
    Change change;
    while ((change = poll(List.of(this)).get(this)) == null) {
      if (awaitsExpiry()) {
        pause();
      }
    }
    return change;
  }

  /**
   * Whether only the removal of expired rows is awaited, so that polling again at once is waste.
   */
  public boolean awaitsExpiry() {
    return reader != null && reader.awaitsExpiry();
  }

  /**
   * Takes one step in the streams of one client with a single call, which is much cheaper than a
   * call for each. Returns the changes of those that have one. Streams that do not fit the call
   * wait for a later one, so rotate the list, or leave out those that have caught up. A failure,
   * such as a dropped table's {@code NotFound}, advances none.
   */
  public static Map<ChangeStream, Change> poll(List<ChangeStream> streams) {
    Deadline deadline = streams.get(0).table.calls().deadline();
    try {
      return step(streams, deadline);
    } catch (PsException.RolledBack | PsException.NotFound replaced) {
      boolean found = false;
      for (ChangeStream stream : streams) {
        stream.table.reopen(deadline);
        found |= stream.isOutdated();
      }
      if (!found) {
        throw replaced;
      }
      return Map.of();
    }
  }

  /** Like {@link #poll}, but a table that a restore has replaced fails as {@code RolledBack}. */
  public static Map<ChangeStream, Change> pollSameIds(List<ChangeStream> streams) {
    return step(streams, streams.get(0).table.calls().deadline());
  }

  private static Map<ChangeStream, Change> step(List<ChangeStream> streams, Deadline deadline) {
    Map<ChangeStream, Integer> counts = new LinkedHashMap<>();
    List<PageRequest> requests = new ArrayList<>();
    long bytes = 0;
    for (ChangeStream stream : streams) {
      List<PageRequest> own = stream.reader(deadline).requests();
      long ownBytes = own.stream().mapToLong(PageRequest::replyBytes).sum();
      if (counts.isEmpty() || bytes + ownBytes <= CALL_BYTES) {
        bytes += ownBytes;
        counts.put(stream, own.size());
        requests.addAll(own);
      }
    }
    TableHandle first = streams.get(0).table;
    List<ChangePage> pages = first.calls().readPages(first, requests, deadline);
    Map<ChangeStream, Change> changes = new LinkedHashMap<>();
    int at = 0;
    for (Map.Entry<ChangeStream, Integer> asked : counts.entrySet()) {
      Change change = asked.getKey().accept(pages.subList(at, at + asked.getValue()));
      at += asked.getValue();
      if (change != null) {
        changes.put(asked.getKey(), change);
      }
    }
    return changes;
  }

  private boolean isOutdated() {
    return reader == null || reader.table().id() != table.definition().id();
  }

  private ChangeReader reader(Deadline deadline) {
    if (reader == null || isOutdated()) {
      int shards = table.calls().shardCount(deadline);
      reader = new ChangeReader(table.calls().clusterId(), table.definition(), shards, cursor);
    }
    return reader;
  }

  private @Nullable Change accept(List<ChangePage> pages) {
    ChangeReader.Update update = Objects.requireNonNull(reader).accept(pages);
    if (update == null) {
      return null;
    }
    cursor = update.cursor();
    return new Change(
        update.keys(),
        update.values(),
        update.deleted(),
        cursor,
        update.reset(),
        update.caughtUp());
  }

  private static void pause() {
    try {
      Thread.sleep(ChangeReader.EXPIRY_PAUSE_MILLIS);
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
      throw ErrorCode.FAILED.exception("interrupted while reading changes");
    }
  }
}
