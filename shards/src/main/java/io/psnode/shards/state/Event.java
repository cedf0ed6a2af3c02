package io.psnode.shards.state;

/** Something that an operator would want to know had happened. */
public record Event(long number, long timeMillis, boolean alarming, String text) {}
