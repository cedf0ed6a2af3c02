/**
 * The Java client; start at {@link io.psnode.client.PsClient}. Public API. Its interfaces are for
 * calling, not for implementing: later releases add methods to them.
 */
@NullMarked
package io.psnode.client;

import org.jspecify.annotations.NullMarked;
