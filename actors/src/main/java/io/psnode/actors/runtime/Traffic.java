package io.psnode.actors.runtime;

import io.psnode.api.internal.ErrorCode;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;

/** Counts what a node's sessions do. Thread-safe. */
public final class Traffic {
  /** Runs on the threads that serve rows, so it must be quick. */
  public interface Observer {
    void answered(boolean writes, long keys, long nanos);

    /** Once for each reason in a frame's answer. */
    void refused(ErrorCode reason);
  }

  final AtomicInteger sessions = new AtomicInteger();
  final LongAdder requests = new LongAdder();
  final LongAdder keys = new LongAdder();
  final LongAdder nanos = new LongAdder();
  private final List<Observer> observers = new CopyOnWriteArrayList<>();

  public void observe(Observer observer) {
    observers.add(observer);
  }

  void answered(boolean writes, long frameKeys, long frameNanos) {
    requests.increment();
    keys.add(frameKeys);
    nanos.add(frameNanos);
    for (int i = 0; i < observers.size(); i++) {
      observers.get(i).answered(writes, frameKeys, frameNanos);
    }
  }

  void refused(ErrorCode reason) {
    observers.forEach(observer -> observer.refused(reason));
  }
}
