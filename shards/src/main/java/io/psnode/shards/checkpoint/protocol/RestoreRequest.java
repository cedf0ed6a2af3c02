package io.psnode.shards.checkpoint.protocol;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Asks for a restore.
 *
 * @param requestId random and not 0; a repeat is the same job
 * @param name absent for the latest checkpoint of all tables
 * @param tables empty for all
 */
public record RestoreRequest(long requestId, @Nullable String name, List<String> tables) {}
