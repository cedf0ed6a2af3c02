/**
 * Internal: a node's settings and credentials, their checks at start, and the Pekko configuration
 * made from them.
 */
@NullMarked
package io.psnode.actors.settings;

import org.jspecify.annotations.NullMarked;
