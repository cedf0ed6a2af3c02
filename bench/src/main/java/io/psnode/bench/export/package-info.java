/** Measures exports, and what a change stream costs a server. */
package io.psnode.bench.export;
