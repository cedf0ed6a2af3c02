package io.psnode.trainer.run;

import io.psnode.client.GroupMember;

/** One way for a member of a group to find its share of the data. */
interface Worker {
  /** Takes a place in the group; again after it was dropped. */
  GroupMember join();

  /** Trains until the job is done, and returns false if the run was stopped first. */
  boolean work(GroupMember member);
}
