/**
 * A server's write-ahead log and snapshot files. All shards append to one log, so that a frame
 * costs one write. docs/internals/data-folder.md describes the files.
 */
@NullMarked
package io.psnode.shards.log;

import org.jspecify.annotations.NullMarked;
