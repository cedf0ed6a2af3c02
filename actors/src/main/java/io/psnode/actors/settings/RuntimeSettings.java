package io.psnode.actors.settings;

import io.psnode.api.internal.HostPort;
import io.psnode.shards.storage.Location;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What a running node needs of its settings.
 *
 * @param server false for a scheduler, which holds no rows
 * @param address the advertised row port
 * @param defaultGroupSize the size of a sync group that names none; 0 if there is no default
 * @param fsync zero syncs the log before every acknowledgement
 * @param checkpointInterval zero for none
 */
public record RuntimeSettings(
    boolean server,
    HostPort address,
    String name,
    String label,
    int minServers,
    int copies,
    int shards,
    long memoryBytes,
    int defaultGroupSize,
    Duration fsync,
    Duration rebuildAfter,
    @Nullable Location checkpointDir,
    Duration checkpointInterval,
    int checkpointKeep) {}
