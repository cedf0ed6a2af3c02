package io.psnode.launcher;

import io.psnode.launcher.status.StatusCommand;
import java.util.List;

/** The commands, in the order that {@code --help} lists them. */
final class Commands {
  static final List<Class<?>> ALL =
      List.of(
          // Training
          // Looking at a cluster
          StatusCommand.class
          // Saving and loading
          // Measuring
          );

  private Commands() {}
}
