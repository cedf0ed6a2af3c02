package io.psnode.trainer.model;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.Rows;
import io.psnode.client.SparseTable;
import java.util.List;

/**
 * A copy of a model's weights and factors as they were after its best epoch. It lives on the
 * servers, in NAME.weights-best and NAME.factors-best, as a model may be far larger than a
 * trainer's memory.
 */
public final class BestWeights {
  private static final String SUFFIX = "-best";

  private final PsClient ps;
  private final List<SparseTable> tables;

  public BestWeights(PsClient ps, Model model) {
    this.ps = ps;
    this.tables = model.tables();
  }

  /** Creates the tables. Do it before training, so that every checkpoint of the job has them. */
  public void declare() {
    tables.forEach(this::copyOf);
  }

  public void save() {
    tables.forEach(table -> copy(table, copyOf(table)));
  }

  /** Optimizer state stays as the last epoch left it. */
  public void restore() {
    tables.forEach(table -> copy(copyOf(table), table));
  }

  public void drop() {
    for (SparseTable table : tables) {
      try {
        ps.drop(table.name() + SUFFIX);
      } catch (PsException.NotFound droppedByAnotherTrainer) {
        // Every trainer of a job ends with this.
      }
    }
  }

  private SparseTable copyOf(SparseTable table) {
    return ps.table(
        TableSpec.sparse(table.name() + SUFFIX, table.dim())
            .dtype(table.spec().dtype())
            .optimizer(Optimizer.sgd(1))
            .init(Initializer.zeros()));
  }

  private static void copy(SparseTable from, SparseTable to) {
    for (Rows page : from.scan()) {
      to.assign(page.keys(), page.values());
    }
  }
}
