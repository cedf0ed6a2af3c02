/** The set of tables that a replica shows, which changes in one step. */
@NullMarked
package io.psnode.serving.model;

import org.jspecify.annotations.NullMarked;
