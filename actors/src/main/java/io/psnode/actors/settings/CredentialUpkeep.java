package io.psnode.actors.settings;

import io.psnode.transport.netty.RowNetwork;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reloads a running node's certificates and tokens, warns about them, and closes the links whose
 * authority was removed. It has a thread of its own, since their files may be on a mount that
 * hangs.
 */
public final class CredentialUpkeep implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(CredentialUpkeep.class);
  private static final Duration POLL = Duration.ofSeconds(1);

  /** The alert PsNodeCertificateEnding has the same. */
  private static final Duration NOTICE = Duration.ofDays(14);

  private final NodeSettings settings;
  private final RowNetwork network;
  private final ScheduledExecutorService thread =
      Executors.newSingleThreadScheduledExecutor(CredentialUpkeep::newThread);
  private List<String> logged = List.of();

  /** This run's own. A node that starts again on the same settings may already have the next. */
  private volatile @Nullable Path ownerFile;

  public CredentialUpkeep(NodeSettings settings, RowNetwork network) {
    this.settings = settings;
    this.network = network;
  }

  /** {@code port} is the bound row port. */
  public void start(int port) {
    if (settings.ownerOnly) {
      settings.tokens.writeOwnerFile(port);
      ownerFile = settings.tokens.ownerFile();
    }
    if (settings.tls != null || settings.tokens.readWrite() != null) {
      thread.scheduleWithFixedDelay(this::poll, 0, POLL.toMillis(), TimeUnit.MILLISECONDS);
    }
  }

  private void poll() {
    Tls tls = settings.tls;
    if (tls != null) {
      reload(tls);
    }
    if (settings.tokens.valid.poll()) {
      LOG.info("Reloaded the tokens");
    }
    List<String> warnings = warnings(settings);
    for (String warning : warnings) {
      if (!logged.contains(warning)) {
        LOG.warn("This node {}", warning);
      }
    }
    logged = warnings;
  }

  private void reload(Tls tls) {
    if (tls.loaded.poll(
        (inForce, next) -> RenewalCheck.require(inForce, next, settings.host, Instant.now()))) {
      LOG.info("Reloaded the TLS files; the certificate ends at {}", tls.expiry());
    }
    // At every poll, since a handshake that began before a reload may end after it.
    PeerTrust trust = tls.loaded.get().peers();
    network.closeTlsLinksIf(trust::refuses);
    tls.arteryLinks.closeIf(trust::refuses);
  }

  /** What an operator should attend to. Each reads on from the node's name. */
  public static List<String> warnings(NodeSettings settings) {
    List<String> warnings = new ArrayList<>(unusableFiles(settings));
    Tls tls = settings.tls;
    Instant now = Instant.now();
    if (tls != null && tls.expiry().isBefore(now.plus(NOTICE))) {
      warnings.add(
          "has a certificate, or an authority, that %s at %s. Renew it; the node picks new files up by itself"
              .formatted(tls.expiry().isBefore(now) ? "expired" : "expires", tls.expiry()));
    }
    return warnings;
  }

  /** The warnings about changed files that could not be taken. */
  public static List<String> unusableFiles(NodeSettings settings) {
    List<String> warnings = new ArrayList<>();
    String tls = settings.tls == null ? null : settings.tls.loaded.problem();
    if (tls != null) {
      warnings.add("goes on with its former certificate: " + tls);
    }
    String tokens = settings.tokens.valid.problem();
    if (tokens != null) {
      warnings.add("goes on with its former tokens: " + tokens);
    }
    return warnings;
  }

  private static Thread newThread(Runnable task) {
    Thread thread = new Thread(task, "ps-node-credentials");
    thread.setDaemon(true);
    return thread;
  }

  @Override
  public void close() {
    // Not shutdownNow: an interrupted read would be reported as an unusable file.
    thread.shutdown();
    Tokens.delete(ownerFile);
  }
}
