/** Internal: the commands that look after tables and namespaces. It may change in any release. */
@NullMarked
package io.psnode.launcher.table;

import org.jspecify.annotations.NullMarked;
