/** Internal: connects the split brain resolver to Pekko Cluster. */
@NullMarked
package io.psnode.actors.downing;

import org.jspecify.annotations.NullMarked;
