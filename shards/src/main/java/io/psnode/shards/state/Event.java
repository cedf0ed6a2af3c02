package io.psnode.shards.state;

/** An entry in the cluster's event list, which every node logs and {@code status} shows. */
public record Event(long number, long timeMillis, boolean alarming, String text) {}
