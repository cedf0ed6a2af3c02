package io.psnode.trainer.run;

import io.psnode.client.GroupMember;

/**
 * A member of a training group. Implementations differ in how they find their share of the data.
 */
interface TrainingWorker {
  /** Takes a place in the group; again after it was dropped. */
  GroupMember join();

  /** Trains until the job is done, and returns false if the run was stopped first. */
  boolean work(GroupMember member);
}
