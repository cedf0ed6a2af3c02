package io.psnode.client;

import java.util.Optional;

/** One member's end of a queue of work. What a dropped member held goes to another. */
public interface DataQueue {
  /** One piece of the data in one epoch. Both count from 0. */
  record Split(int epoch, int index) {}

  /**
   * Reports the previous split as done and takes another; empty when every split is done. While
   * only other members hold splits this waits, since they may yet be dropped. After a timeout it
   * may be called again.
   */
  Optional<Split> next();
}
