package io.psnode.shards.memory;

import java.util.Comparator;
import java.util.TreeSet;

/** The free ranges of {@link Regions}. Neighbours are joined, and blocks come by best fit. */
final class Holes {
  static final class Hole {
    long address;
    long bytes;

    Hole(long address, long bytes) {
      this.address = address;
      this.bytes = bytes;
    }
  }

  private static final Comparator<Hole> BY_ADDRESS = (a, b) -> Long.compare(a.address, b.address);

  private final TreeSet<Hole> byAddress = new TreeSet<>(BY_ADDRESS);
  private final TreeSet<Hole> bySize =
      new TreeSet<>(
          (a, b) -> a.bytes == b.bytes ? BY_ADDRESS.compare(a, b) : Long.compare(a.bytes, b.bytes));

  /** The address of a block from the smallest hole that fits, or 0. */
  long take(long bytes) {
    Hole hole = bySize.ceiling(new Hole(Long.MIN_VALUE, bytes));
    if (hole == null) {
      return 0;
    }
    long address = hole.address;
    if (hole.bytes >= 2 * bytes) {
      // It stays the smallest that fits, so it keeps its place in both orders.
      hole.address += bytes;
      hole.bytes -= bytes;
    } else {
      remove(hole);
      if (hole.bytes > bytes) {
        add(address + bytes, hole.bytes - bytes);
      }
    }
    return address;
  }

  /** Returns the hole that the range has become a part of. */
  Hole add(long address, long bytes) {
    Hole hole = new Hole(address, bytes);
    Hole before = byAddress.lower(hole);
    Hole after = byAddress.higher(hole);
    if (before != null && before.address + before.bytes == address) {
      remove(before);
      hole.address = before.address;
      hole.bytes += before.bytes;
    }
    if (after != null && after.address == address + bytes) {
      remove(after);
      hole.bytes += after.bytes;
    }
    byAddress.add(hole);
    bySize.add(hole);
    return hole;
  }

  void remove(Hole hole) {
    byAddress.remove(hole);
    bySize.remove(hole);
  }
}
