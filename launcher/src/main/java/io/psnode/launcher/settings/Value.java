package io.psnode.launcher.settings;

import io.psnode.launcher.cli.CommandFailure;

/**
 * A setting as it was written.
 *
 * @param source where: a flag, a variable, or a key and its file
 */
public record Value(String text, String source) {
  /** The one shape of message for a bad value: the setting, the value, and what is allowed. */
  public CommandFailure mustBe(String allowed) {
    return CommandFailure.usage(source + " is '" + text + "'; it must be " + allowed);
  }
}
