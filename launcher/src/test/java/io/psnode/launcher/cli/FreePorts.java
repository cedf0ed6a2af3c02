package io.psnode.launcher.cli;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;

/** Ports for nodes whose address must be known before they start. */
public final class FreePorts {
  /** All three ports stay below the range that the system hands out, so nothing else takes them. */
  private static final AtomicInteger NEXT =
      new AtomicInteger(
          20_000
              + 500 * (Integer.getInteger("test.fork", 0) % 2)
              + ThreadLocalRandom.current().nextInt(300));

  private FreePorts() {}

  /** A {@code --port} that is free, as are the HTTP and cluster ports that go with it. */
  public static int next() {
    int port = NEXT.getAndIncrement();
    try {
      for (int offset : new int[] {0, 1_000, 10_000}) {
        new ServerSocket(port + offset, 1, InetAddress.getLoopbackAddress()).close();
      }
      return port;
    } catch (IOException taken) {
      return next();
    }
  }
}
