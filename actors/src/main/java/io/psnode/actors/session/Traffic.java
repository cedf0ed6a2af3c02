package io.psnode.actors.session;

import io.psnode.api.internal.ErrorCode;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;

/** Counters of a node's client traffic: sessions, requests, keys and latency. Thread-safe. */
public final class Traffic {
  /** Runs on the threads that serve rows, so it must be quick. */
  public interface Observer {
    void answered(boolean writes, long keys, long nanos);

    /** Once for each reason in a frame's answer. */
    void refused(ErrorCode reason);
  }

  private static final long BUSY_NANOS = 20_000_000;

  public final AtomicInteger sessions = new AtomicInteger();
  public final LongAdder requests = new LongAdder();
  public final LongAdder keys = new LongAdder();
  public final LongAdder nanos = new LongAdder();
  private final List<Observer> observers = new CopyOnWriteArrayList<>();
  private final long startNanos = System.nanoTime();
  private volatile long answeredNanos = System.nanoTime() - BUSY_NANOS;

  public void observe(Observer observer) {
    observers.add(observer);
  }

  public void answered(boolean writes, long frameKeys, long frameNanos) {
    long now = System.nanoTime();
    // Seldom written, so that the row threads do not contend for it.
    if (now - answeredNanos > BUSY_NANOS / 4) {
      answeredNanos = now;
    }
    requests.increment();
    keys.add(frameKeys);
    nanos.add(frameNanos);
    for (int i = 0; i < observers.size(); i++) {
      observers.get(i).answered(writes, frameKeys, frameNanos);
    }
  }

  /** For how long the counters have counted, on a clock that never jumps. */
  public long uptimeMillis() {
    return (System.nanoTime() - startNanos) / 1_000_000;
  }

  public boolean busy() {
    return System.nanoTime() - answeredNanos < BUSY_NANOS;
  }

  public void refused(ErrorCode reason) {
    observers.forEach(observer -> observer.refused(reason));
  }
}
