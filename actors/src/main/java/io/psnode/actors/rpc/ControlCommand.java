package io.psnode.actors.rpc;

import org.apache.pekko.actor.DeadLetterSuppression;

/**
 * A message for a node's control actor: an {@link Envelope} from any node, or one of that actor's
 * own local messages.
 */
public interface ControlCommand extends DeadLetterSuppression {}
