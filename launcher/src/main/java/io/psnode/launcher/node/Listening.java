package io.psnode.launcher.node;

import org.jspecify.annotations.Nullable;

/**
 * What a node prints with {@code --json} once its three ports are bound.
 *
 * @param tokenFile that of an owner-only node, which whoever kills the node should delete
 */
public record Listening(
    String address, String clusterAddress, String httpUrl, long pid, @Nullable String tokenFile) {}
