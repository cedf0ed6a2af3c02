package io.psnode.actors.settings;

import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.Predicate;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;

/**
 * The TLS links of the cluster port. Artery does not give out its sockets, but it drops a link
 * whose engine is closed as soon as it next uses it, and dials again. Thread-safe.
 */
final class ArteryLinks {
  /** Weak, since Artery does not say when a link has ended. */
  private final Set<SSLEngine> engines = Collections.newSetFromMap(new WeakHashMap<>());

  synchronized SSLEngine add(SSLEngine engine) {
    engines.add(engine);
    return engine;
  }

  void closeIf(Predicate<SSLEngine> unwanted) {
    for (SSLEngine engine : all()) {
      if (!engine.isInboundDone() && unwanted.test(engine)) {
        engine.closeOutbound();
        try {
          engine.closeInbound();
        } catch (SSLException beforeTheOtherEndClosed) {
          // The engine is closed nonetheless.
        }
      }
    }
  }

  private synchronized List<SSLEngine> all() {
    return List.copyOf(engines);
  }
}
