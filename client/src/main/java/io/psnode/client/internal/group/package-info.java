/** Internal: membership of a group of trainers: leases, steps, barriers and data queues. */
@NullMarked
package io.psnode.client.internal.group;

import org.jspecify.annotations.NullMarked;
