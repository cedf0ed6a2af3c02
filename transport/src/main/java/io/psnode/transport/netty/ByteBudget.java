package io.psnode.transport.netty;

import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Bounds the bytes that all of a node's connections hold for one purpose, and keeps some of them
 * from holding up the rest. Thread-safe.
 *
 * <ul>
 *   <li>No connection may hold more than twice what it leaves free, as in a switch's shared buffer.
 *       So those that have just frozen leave room for the others.
 *   <li>Connections that are stalled are closed as soon as one that is not needs their bytes. Their
 *       clients send again when they come back to life.
 * </ul>
 */
public final class ByteBudget {
  private static final int HELD_PER_FREE_BYTE = 2;

  private final long limitBytes;
  private final Map<Runnable, Account> waiting = new LinkedHashMap<>();
  private final Set<Account> stalled = new HashSet<>();
  private long usedBytes;

  public ByteBudget(long limitBytes) {
    this.limitBytes = limitBytes;
  }

  /**
   * {@code took} runs after each take, and {@code close} ends the connection. Neither may block.
   */
  Account open(Runnable took, Runnable close) {
    return new Account(took, close);
  }

  public long limitBytes() {
    return limitBytes;
  }

  public synchronized long usedBytes() {
    return usedBytes;
  }

  private void closeStalled() {
    List<Account> closing;
    synchronized (this) {
      closing = stalled.stream().filter(account -> account.heldBytes > 0).toList();
    }
    closing.forEach(account -> account.close.run());
  }

  /** What one connection holds. */
  public final class Account {
    private final Runnable took;
    private final Runnable close;
    private long heldBytes;

    private Account(Runnable took, Runnable close) {
      this.took = took;
      this.close = close;
    }

    /**
     * For a caller that cannot wait, and so gets any bytes that are free. Stalled connections are
     * closed ahead of its need, once half the budget is used.
     */
    public boolean tryTake(long bytes) {
      boolean taken;
      boolean tight;
      synchronized (ByteBudget.this) {
        tight = !stalled.isEmpty() && usedBytes + bytes > limitBytes / 2;
        taken = takeIf(usedBytes + bytes <= limitBytes, bytes);
      }
      return finish(taken, tight);
    }

    /** On refusal, {@code wake} runs once, on some other thread, when bytes are next given back. */
    public boolean takeOrWait(long bytes, Runnable wake) {
      boolean taken;
      boolean tight;
      synchronized (ByteBudget.this) {
        long left = limitBytes - usedBytes - bytes;
        boolean fair = usedBytes == 0 || heldBytes + bytes <= HELD_PER_FREE_BYTE * left;
        taken = takeIf(left >= 0 && fair, bytes);
        if (!taken) {
          waiting.put(wake, this);
        }
        tight = !taken && !stalled.isEmpty() && !stalled.contains(this);
      }
      return finish(taken, tight);
    }

    private boolean takeIf(boolean allowed, long bytes) {
      if (allowed) {
        usedBytes += bytes;
        heldBytes += bytes;
      }
      return allowed;
    }

    private boolean finish(boolean taken, boolean tight) {
      if (taken) {
        took.run();
      }
      if (tight) {
        closeStalled();
      }
      return taken;
    }

    public void giveBack(long bytes) {
      List<Runnable> woken;
      synchronized (ByteBudget.this) {
        usedBytes -= bytes;
        heldBytes -= bytes;
        if (waiting.isEmpty()) {
          return;
        }
        woken = List.copyOf(waiting.keySet());
        waiting.clear();
      }
      woken.forEach(Runnable::run);
    }

    boolean holdsBytes() {
      synchronized (ByteBudget.this) {
        return heldBytes > 0;
      }
    }

    /** The budget keeps a reference to a stalled account until this is called with false. */
    void setStalled(boolean now) {
      synchronized (ByteBudget.this) {
        if (!now) {
          stalled.remove(this);
          return;
        }
        stalled.add(this);
        if (stalled.containsAll(waiting.values())) {
          return;
        }
      }
      closeStalled();
    }
  }
}
