/** A replica as a whole: its settings, its start and end, and its status. */
@NullMarked
package io.psnode.serving;

import org.jspecify.annotations.NullMarked;
