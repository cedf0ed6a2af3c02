/**
 * Internal: the event loop, which runs calls to their end through retries and deadlines, and the
 * control calls.
 */
@NullMarked
package io.psnode.client.internal.call;

import org.jspecify.annotations.NullMarked;
