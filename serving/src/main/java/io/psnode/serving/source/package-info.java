/** Where a replica's tables come from: a cluster's change streams, or saved files. */
@NullMarked
package io.psnode.serving.source;

import org.jspecify.annotations.NullMarked;
