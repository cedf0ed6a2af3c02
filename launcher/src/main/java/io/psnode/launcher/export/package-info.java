/**
 * Internal: writing and reading exports, which are folders of safetensors files with a manifest.
 */
@NullMarked
package io.psnode.launcher.export;

import org.jspecify.annotations.NullMarked;
