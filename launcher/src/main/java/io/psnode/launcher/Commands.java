package io.psnode.launcher;

import io.psnode.launcher.bench.BenchCommand;
import io.psnode.launcher.checkpoint.CheckpointCommand;
import io.psnode.launcher.checkpoint.ExportCommand;
import io.psnode.launcher.checkpoint.ImportCommand;
import io.psnode.launcher.checkpoint.RestoreCommand;
import io.psnode.launcher.recover.RecoverCommand;
import io.psnode.launcher.status.StatusCommand;
import io.psnode.launcher.table.NamespaceCommand;
import io.psnode.launcher.table.TableCommand;
import io.psnode.launcher.train.DemoCommand;
import io.psnode.launcher.train.PredictCommand;
import io.psnode.launcher.train.TrainCommand;
import java.util.List;

/** The commands, in the order that {@code --help} lists them. */
final class Commands {
  static final List<Class<?>> ALL =
      List.of(
          // Training
          DemoCommand.class,
          TrainCommand.class,
          PredictCommand.class,
          // Looking after a cluster
          StatusCommand.class,
          RecoverCommand.class,
          TableCommand.class,
          NamespaceCommand.class,
          // Saving and loading
          CheckpointCommand.class,
          RestoreCommand.class,
          ExportCommand.class,
          ImportCommand.class,
          // Measuring
          BenchCommand.class);

  private Commands() {}
}
