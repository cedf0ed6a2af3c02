package io.psnode.examples.spark;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.stream.LongStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;

/** Logistic regression whose weights live in ps-node while Spark's tasks train them in parallel. */
public final class SparkTraining {
  private static final int TRAIN_ROWS = 100_000;
  private static final int TEST_ROWS = 10_000;
  private static final int PARTITIONS = 8;
  private static final int BATCH_ROWS = 256;
  private static final int EPOCHS = 3;

  private SparkTraining() {}

  /** Takes the cluster's seeds as its one argument. */
  public static void main(String[] args) {
    if (args.length != 1) {
      System.err.println("usage: SparkTraining HOST:PORT[,HOST:PORT...]");
      System.exit(2);
    }
    try (PsClient ps = PsClient.connect(args[0]);
        JavaSparkContext spark = new JavaSparkContext(new SparkConf().setAppName("clicks"))) {
      SparseTable weights =
          ps.table(
              TableSpec.sparse("spark-clicks", 1)
                  .optimizer(Optimizer.adagrad(0.3))
                  .init(Initializer.zeros()));
      JavaRDD<Click> train = clicks(spark, 0, TRAIN_ROWS);
      JavaRDD<Click> test = clicks(spark, TRAIN_ROWS, TEST_ROWS);

      report("untrained", meanLoss(test, weights, false));
      for (int epoch = 1; epoch <= EPOCHS; epoch++) {
        meanLoss(train, weights, true);
        report("epoch " + epoch, meanLoss(test, weights, false));
      }
    }
  }

  private static JavaRDD<Click> clicks(JavaSparkContext spark, long first, int count) {
    List<Long> numbers = LongStream.range(first, first + count).boxed().toList();
    return spark.parallelize(numbers, PARTITIONS).map(Click::generate);
  }

  /** The closure carries the table to the executors, whose tasks share one client in each JVM. */
  private static double meanLoss(JavaRDD<Click> clicks, SparseTable weights, boolean learn) {
    return clicks.mapPartitions(rows -> losses(rows, weights, learn)).reduce(Double::sum)
        / clicks.count();
  }

  private static Iterator<Double> losses(Iterator<Click> rows, SparseTable weights, boolean learn) {
    double loss = 0;
    while (rows.hasNext()) {
      List<Click> batch = new ArrayList<>();
      while (rows.hasNext() && batch.size() < BATCH_ROWS) {
        batch.add(rows.next());
      }
      loss += step(batch, weights, learn);
    }
    return List.of(loss).iterator();
  }

  /** Returns the batch's summed loss. Keys may repeat: the client adds up their gradients. */
  private static double step(List<Click> batch, SparseTable weights, boolean learn) {
    long[] keys = batch.stream().flatMapToLong(row -> Arrays.stream(row.features())).toArray();
    float[] values = weights.pull(keys);
    float[] gradients = new float[keys.length];
    double loss = 0;
    for (int row = 0; row < batch.size(); row++) {
      int from = row * Click.FIELDS;
      double score = 0;
      for (int i = from; i < from + Click.FIELDS; i++) {
        score += values[i];
      }
      boolean clicked = batch.get(row).clicked();
      double probability = 1 / (1 + Math.exp(-score));
      loss -= Math.log(clicked ? probability : 1 - probability);
      Arrays.fill(gradients, from, from + Click.FIELDS, (float) (probability - (clicked ? 1 : 0)));
    }
    if (learn) {
      weights.push(keys, gradients);
    }
    return loss;
  }

  private static void report(String when, double loss) {
    System.out.printf(Locale.ROOT, "%s: test log loss %.4f%n", when, loss);
  }
}
