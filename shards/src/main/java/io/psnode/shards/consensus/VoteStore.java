package io.psnode.shards.consensus;

/** Where a {@link Voter} keeps its vote. No call blocks. */
public interface VoteStore {
  /** For a node without a data folder, whose id ends with its process. */
  VoteStore EPHEMERAL =
      new VoteStore() {
        @Override
        public Vote initial() {
          return Vote.NONE;
        }

        @Override
        public long save(Vote vote) {
          return 0;
        }

        @Override
        public long saved() {
          return 0;
        }
      };

  /** What the last run left. */
  Vote initial();

  /** Starts to save a vote in place of all earlier ones, and returns a number for it. */
  long save(Vote vote);

  /** The number of the newest vote that would outlive a power cut. */
  long saved();
}
