package io.psnode.shards.memory;

/** Stands for whatever else fills a server's memory. */
public final class MemoryHog {
  private final Arena arena;
  private long heldBytes;

  public MemoryHog(Arena arena) {
    this.arena = arena;
  }

  public void takeAll() {
    takeAllBut(0);
  }

  public void takeAllBut(long bytes) {
    long freeBytes = Math.max(0, arena.budget() - arena.used() - bytes);
    if (arena.tryCharge(freeBytes, Arena.NO_LIMIT)) {
      heldBytes += freeBytes;
    }
  }

  public void release() {
    arena.refund(heldBytes);
    heldBytes = 0;
  }
}
