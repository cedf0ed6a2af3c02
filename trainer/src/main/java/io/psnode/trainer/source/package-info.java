/** Opens users' files, and cuts their text into chunks of whole rows. Internal. */
@NullMarked
package io.psnode.trainer.source;

import org.jspecify.annotations.NullMarked;
