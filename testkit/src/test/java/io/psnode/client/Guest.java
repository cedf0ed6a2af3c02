package io.psnode.client;

import static io.psnode.client.Trainers.KEYS;
import static io.psnode.client.Trainers.ONES;

import java.io.IOException;

/** A program that trains, never closes anything, and then ends as its last argument says. */
final class Guest {
  private Guest() {}

  public static void main(String[] args) throws IOException {
    PsClient ps = PsClient.connect(args[0]);
    SparseTable table = ps.table(args[1]);
    ps.join(GroupSpec.async(args[1]));
    table.pushAsync(KEYS, ONES).join();
    System.out.println("pushed");
    switch (args[2]) {
      case "throw" -> throw new IllegalStateException("the host's own bug");
      case "outlive" -> {
        System.in.readAllBytes();
        ps.close();
      }
      default -> {}
    }
  }
}
