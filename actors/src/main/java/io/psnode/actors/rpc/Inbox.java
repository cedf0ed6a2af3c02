package io.psnode.actors.rpc;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import org.apache.pekko.actor.ActorSelection;
import org.apache.pekko.actor.Address;
import org.apache.pekko.actor.typed.ActorSystem;

/**
 * Where a member takes its control messages, and the pass that they must carry.
 *
 * <p>Without TLS or a token, Artery lets any local program in. The cluster's id is random and is
 * told only on the row port, which checks its callers, so a pass that is made from it shows that
 * the sender was admitted there. Each address has its own, so a program that poses as a member
 * learns nothing from the mail that it gets.
 */
public record Inbox(ActorSelection actor, long pass) {
  /** Other nodes address the actor by this, so it cannot change. */
  public static final String ACTOR_NAME = "psnode-agent";

  /**
   * A selection, and never a reference resolved from the path. A node that restarts on its address
   * gets messages before its control actor exists. Artery's compression would note that recipient
   * as "nobody", and from its next table on deliver there all that is sent to such a reference.
   */
  public static Inbox of(ActorSystem<?> system, Address member, String clusterId) {
    return new Inbox(
        system.classicSystem().actorSelection(member + "/system/" + ACTOR_NAME),
        passFor(member, clusterId));
  }

  public static long passFor(Address member, String clusterId) {
    try {
      byte[] text = (clusterId + " " + member).getBytes(UTF_8);
      return ByteBuffer.wrap(MessageDigest.getInstance("SHA-256").digest(text)).getLong();
    } catch (NoSuchAlgorithmException required) {
      throw new IllegalStateException(required);
    }
  }
}
