package io.psnode.transport.netty;

import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** Bounds the bytes that all of a node's connections hold for one purpose. Thread-safe. */
public final class ByteBudget {
  private final long limitBytes;
  private final Set<Runnable> waiting = new LinkedHashSet<>();
  private long usedBytes;

  public ByteBudget(long limitBytes) {
    this.limitBytes = limitBytes;
  }

  public synchronized boolean tryTake(long bytes) {
    if (usedBytes + bytes > limitBytes) {
      return false;
    }
    usedBytes += bytes;
    return true;
  }

  /** On refusal, {@code wake} runs once, on some other thread, when bytes are next given back. */
  public synchronized boolean takeOrWait(long bytes, Runnable wake) {
    boolean taken = tryTake(bytes);
    if (!taken) {
      waiting.add(wake);
    }
    return taken;
  }

  public void giveBack(long bytes) {
    List<Runnable> woken;
    synchronized (this) {
      usedBytes -= bytes;
      if (waiting.isEmpty()) {
        return;
      }
      woken = new ArrayList<>(waiting);
      waiting.clear();
    }
    woken.forEach(Runnable::run);
  }

  public long limitBytes() {
    return limitBytes;
  }

  public synchronized long usedBytes() {
    return usedBytes;
  }
}
