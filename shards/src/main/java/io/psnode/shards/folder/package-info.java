/**
 * A node's data folder as a whole: its lock, its format, and the identity and vote that it keeps.
 */
@NullMarked
package io.psnode.shards.folder;

import org.jspecify.annotations.NullMarked;
