/** Internal: connects the split brain resolver to Pekko Cluster, and says who the members are. */
@NullMarked
package io.psnode.actors.downing;

import org.jspecify.annotations.NullMarked;
