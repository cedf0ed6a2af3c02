/** Internal: the format of an export, which is a folder of safetensors files and a manifest. */
@NullMarked
package io.psnode.launcher.export;

import org.jspecify.annotations.NullMarked;
