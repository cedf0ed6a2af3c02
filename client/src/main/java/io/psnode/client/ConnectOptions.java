package io.psnode.client;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import java.nio.file.Path;
import java.time.Duration;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** How a client connects. Immutable: each setter returns a changed copy. */
public final class ConnectOptions {
  /** How pulled rows and pushed gradients travel. Servers store and compute in float32. */
  public enum WireType {
    FLOAT32,
    /** Half the bytes, with three decimal digits and values up to 65,504. */
    FLOAT16,
    /** Half the bytes, with two decimal digits and the range of float32. */
    BFLOAT16
  }

  private static final Duration MAX_TIMEOUT = Duration.ofDays(365);

  private Duration timeout = Duration.ofSeconds(60);
  private WireType wireType = WireType.FLOAT32;
  private @Nullable Path tokenFile;
  private @Nullable Path tlsCa;
  private @Nullable String clusterName;
  private String namespace = Namespaces.DEFAULT;
  private boolean insecure;

  private ConnectOptions() {}

  public static ConnectOptions defaults() {
    return new ConnectOptions();
  }

  /** The deadline of each call. The default of 60 s outlasts a failover. */
  public ConnectOptions timeout(Duration timeout) {
    if (timeout.compareTo(Duration.ofMillis(1)) < 0 || timeout.compareTo(MAX_TIMEOUT) > 0) {
      throw ErrorCode.INVALID.exception(
          "timeout is " + timeout + "; it must be from a millisecond to a year");
    }
    return changed(copy -> copy.timeout = timeout);
  }

  public Duration timeout() {
    return timeout;
  }

  /** Applies to pulls and pushes. Assign, add and scan always use float32. */
  public ConnectOptions wireType(WireType type) {
    return changed(copy -> copy.wireType = type);
  }

  public WireType wireType() {
    return wireType;
  }

  /** A file that holds the token. Without one, the variable {@code PSNODE_TOKEN} is used. */
  public ConnectOptions tokenFile(Path file) {
    return changed(copy -> copy.tokenFile = file);
  }

  public @Nullable Path tokenFile() {
    return tokenFile;
  }

  /** Turns TLS on, trusting the certificates in this PEM file. Host names are verified. */
  public ConnectOptions tlsCa(Path file) {
    return changed(copy -> copy.tlsCa = file);
  }

  public @Nullable Path tlsCa() {
    return tlsCa;
  }

  /**
   * Lets the token leave this machine without TLS, which is otherwise refused. So does the variable
   * {@code PSNODE_INSECURE=true}.
   */
  public ConnectOptions insecure(boolean allowed) {
    return changed(copy -> copy.insecure = allowed);
  }

  public boolean insecure() {
    return insecure;
  }

  /** Refuses to use a cluster of any other name. */
  public ConnectOptions clusterName(String name) {
    return changed(copy -> copy.clusterName = name);
  }

  public @Nullable String clusterName() {
    return clusterName;
  }

  /**
   * The namespace whose tables, groups, queues and checkpoints the client works with. Any text of
   * up to 80 bytes; {@code "default"} unless set. It needs no creating.
   */
  public ConnectOptions namespace(String name) {
    Namespaces.checkName(name);
    return changed(copy -> copy.namespace = name);
  }

  public String namespace() {
    return namespace;
  }

  private ConnectOptions changed(Consumer<ConnectOptions> change) {
    ConnectOptions copy = new ConnectOptions();
    copy.timeout = timeout;
    copy.wireType = wireType;
    copy.tokenFile = tokenFile;
    copy.tlsCa = tlsCa;
    copy.insecure = insecure;
    copy.clusterName = clusterName;
    copy.namespace = namespace;
    change.accept(copy);
    return copy;
  }
}
