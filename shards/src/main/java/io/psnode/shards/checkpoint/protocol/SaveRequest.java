package io.psnode.shards.checkpoint.protocol;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Asks for a checkpoint.
 *
 * @param requestId random and not 0; a repeat is the same job, and the checkpoint gets it as its id
 * @param name absent for an automatic checkpoint
 * @param tables empty for all
 * @param blob Base64
 * @param lastChance a server is stopping, so a checkpoint within a sync step is better than none
 */
public record SaveRequest(
    long requestId,
    String namespace,
    @Nullable String name,
    List<String> tables,
    boolean incremental,
    String blob,
    boolean lastChance) {
  public static SaveRequest automatic(long requestId, String namespace) {
    return new SaveRequest(requestId, namespace, null, List.of(), false, "", false);
  }

  public static SaveRequest beforeStopping(long requestId, String namespace) {
    return new SaveRequest(requestId, namespace, null, List.of(), false, "", true);
  }
}
