/**
 * Internal: flags, environment variables and the configuration file. It may change in any release.
 */
@NullMarked
package io.psnode.launcher.settings;

import org.jspecify.annotations.NullMarked;
