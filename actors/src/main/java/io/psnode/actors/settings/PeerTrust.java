package io.psnode.actors.settings;

import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLPeerUnverifiedException;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/**
 * Judges the certificates of open links by one set of authorities. TLS itself does that only when a
 * link begins. Each verdict is kept, so asking again is cheap. Thread-safe.
 */
final class PeerTrust {
  private record Shown(List<Certificate> chain, boolean byServer) {}

  private final X509TrustManager manager;
  private final Map<Shown, Boolean> refused = new ConcurrentHashMap<>();

  PeerTrust(List<X509Certificate> authorities) throws IOException, GeneralSecurityException {
    KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(null, null);
    for (X509Certificate authority : authorities) {
      store.setCertificateEntry("authority-" + store.size(), authority);
    }
    TrustManagerFactory factory = TrustManagerFactory.getInstance("PKIX");
    factory.init(store);
    manager = (X509TrustManager) factory.getTrustManagers()[0];
  }

  /** False also while the other end has shown no certificate, as a client never does. */
  boolean refuses(SSLEngine link) {
    try {
      List<Certificate> chain = List.of(link.getSession().getPeerCertificates());
      return refused.computeIfAbsent(new Shown(chain, link.getUseClientMode()), this::refuses);
    } catch (SSLPeerUnverifiedException none) {
      return false;
    }
  }

  private boolean refuses(Shown shown) {
    X509Certificate[] chain = shown.chain().toArray(X509Certificate[]::new);
    try {
      if (shown.byServer()) {
        manager.checkServerTrusted(chain, "UNKNOWN"); // what TLS 1.3 calls any key exchange
      } else {
        manager.checkClientTrusted(chain, "UNKNOWN");
      }
      return false;
    } catch (CertificateException untrusted) {
      return true;
    }
  }
}
