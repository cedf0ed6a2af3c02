package io.psnode.launcher.node;

/** What a node prints with {@code --json} once its three ports are bound. */
public record Listening(String address, String clusterAddress, String httpUrl, long pid) {}
