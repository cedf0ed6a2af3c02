package io.psnode.client.internal.rows;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Limits;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class KeyPlanTest {
  @Test
  void eachShardGetsItsDistinctKeysInInputOrderWithTheirFirstRows() {
    Random random = new Random(1);
    KeyPlan plan = new KeyPlan();
    for (int round = 0; round < 200; round++) {
      int shards = new int[] {1, 3, 32, Limits.MAX_SHARDS}[random.nextInt(4)];
      int count = random.nextInt(1 << random.nextInt(12));
      long stride = 1L << random.nextInt(64);
      long[] input =
          random.longs(count, 0, 1 + random.nextInt(2 * count + 1)).map(n -> n * stride).toArray();
      List<Long> asList = Arrays.stream(input).boxed().toList();

      plan.sort(input, shards);

      for (int shard = 0; shard < shards; shard++) {
        int wanted = shard;
        long[] expected =
            Arrays.stream(input)
                .filter(key -> Keys.shardOf(key, shards) == wanted)
                .distinct()
                .toArray();
        assertThat(Arrays.copyOfRange(plan.keys, plan.starts[shard], plan.starts[shard + 1]))
            .isEqualTo(expected);
      }
      for (int position = 0; position < plan.starts[shards]; position++) {
        assertThat(plan.rows[position]).isEqualTo(asList.indexOf(plan.keys[position]));
      }
    }
  }

  @Test
  void aWriteGetsThePlanThatAPullMadeOfItsKeys() {
    KeyPlanPool pool = new KeyPlanPool();
    KeyPlan[] plans = new KeyPlan[3];
    for (int n = 0; n < plans.length; n++) {
      plans[n] = new KeyPlan();
      plans[n].sort(keysFrom(n), 32);
      pool.give(plans[n]);
    }

    assertThat(pool.takeFor(keysFrom(1))).isSameAs(plans[1]);
    assertThat(pool.takeFor(keysFrom(1))).isSameAs(plans[2]);
    assertThat(pool.takeFor(new long[0])).isSameAs(plans[0]);
  }

  private static long[] keysFrom(int first) {
    return LongStream.range(first, first + 100).toArray();
  }
}
