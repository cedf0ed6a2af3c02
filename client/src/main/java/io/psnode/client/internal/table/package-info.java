/** Internal: the handles of tables and tensors, with their batches, scans and serialized form. */
@NullMarked
package io.psnode.client.internal.table;

import org.jspecify.annotations.NullMarked;
