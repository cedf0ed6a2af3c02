/**
 * Internal: incoming connections to the row port: splits clients' frames among the shards, and
 * applies back-pressure.
 */
@NullMarked
package io.psnode.actors.session;

import org.jspecify.annotations.NullMarked;
