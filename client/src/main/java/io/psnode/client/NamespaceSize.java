package io.psnode.client;

/**
 * What one namespace holds.
 *
 * @param bytes the memory of one copy of its tables
 * @param checkpointBytes of its checkpoints' rows, in the servers' {@code --checkpoint-dir}
 */
public record NamespaceSize(
    String name, int tables, long rows, long bytes, int checkpoints, long checkpointBytes) {}
