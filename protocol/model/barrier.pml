/* The restart barrier of protocol/, for Spin. README.md says what is left out,
   and check.sh which instances are searched. */

#include "state.pml"

/* One pod: its agent (protocol/server.go, store.go) and its launcher. */
proctype pod(byte i) {
end:
  do
  /* kubelet delivers the Secret whenever it likes, and the agent stages it. */
  :: d_step { EXISTS(i) && (secret & ~staged[i]) -> staged[i] = staged[i] | secret }

  /* An uncached read. */
  :: d_step { EXISTS(i) && !lost && saved[i] < latest -> saved[i] = latest }

  /* Gossip and watches bring copies of any age. Those only move the saved
     record forward, within one UID. */
  :: d_step { EXISTS(i) && saved[i] < latest && (lost || saved[i] + 1 < latest) &&
              (saved[i] -> SAVED.uid == record[saved[i] + 1].uid : !KEEPS(FIRST_READ)) -> saved[i]++ }

  /* Start what the saved record commits, unless it shows an open round. */
  :: d_step { IDLE(i) && IN(i, LIST(SAVED.committed)) && IN(SAVED.committed, staged[i]) &&
              (!SAVED.target || !KEEPS(NO_START_IN_ROUND)) -> starting[i] = SAVED.committed }

  /* The launcher carries out a start: the agent's, or that of a dead agent. */
  :: d_step { starting[i] -> launch(i, starting[i]) }
  :: d_step { stray[i] -> launch(i, stray[i]) }

  /* Stop for a round, or because the record has moved on. A record that commits
     nothing stops nothing. */
  :: d_step { running[i] && !starting[i] &&
              (SAVED.target || (SAVED.committed && SAVED.committed != running[i])) -> running[i] = 0 }

  /* Vote. A vote stays in the network for ever, and outlives its pod. */
  :: d_step { IDLE(i) && SAVED.target && IN(SAVED.target, staged[i]) && !IN(SAVED.round, votes[i]) && PROVEN(i) &&
              (SAVED.round == ROUND || !KEEPS(VOTE_NAMES_UID)) -> votes[i] = votes[i] | BIT(SAVED.round) }

  /* An upload lands on a drained pool, through this pod's MinIO. Another drain
     moves it. A search before the stop proves nothing. */
  :: d_step { UPLOADS && MAY_FAIL && running[i] && !IN(i, LIST(edited)) -> faults++; holding = holding | BIT(i) }
  :: d_step { IN(i, holding) && running[i] -> holding = holding & ~BIT(i) }
  :: d_step { !KEEPS(SEARCH_AFTER_STOP) && !IN(i, holding | searched) -> searched = searched | BIT(i) }

  /* The agent dies. Its successor's connection fences a start that has not landed. */
  :: d_step { MAY_FAIL && starting[i] -> faults++;
              stray[i] = (KEEPS(FENCE) -> 0 : starting[i]); starting[i] = 0 }
  :: d_step { MAY_FAIL && !KEEPS(SAVE) && saved[i] > 1 -> faults++; saved[i]-- }

  /* MinIO or its container dies. */
  :: d_step { MAY_FAIL && running[i] -> faults++; running[i] = 0 }

  /* The pod is deleted. Its StatefulSet, if it still has one, makes another. */
  :: d_step { MAY_FAIL && EXISTS(i) -> faults++; remove(i) }
  :: d_step { EXISTS(i) && !IN(i, wanted) -> remove(i) }
  :: d_step { !EXISTS(i) && IN(i, wanted) -> pods = pods | BIT(i) }
  od
}

/* Whichever agents lead and coordinate (protocol/lead.go, round.go, absence.go).
   One process stands for all, since only one compare-and-swap can land. */
proctype leader() {
end:
  do
  /* Find that all have applied the pending generation, but for absent pods that
     may be left out. Pods may come and go before the write lands. */
  :: d_step { BETWEEN_ROUNDS && !opening && !hold && PENDING && (!holding || MAY_FAIL) && (pods & MEMBERS(PENDING)) &&
              ALL(APPLIED) && MAY_LEAVE_OUT(MEMBERS(PENDING) & ~pods) ->
              opening = PENDING; leftOut = MEMBERS(PENDING) & ~pods }

  /* Open. */
  :: d_step { opening ->
              CHECK(onlyWhatIsProposed, opening == proposed || opening == verified);
              CHECK(poolsAreNeverUndone, opening >= COMMITTED || LIST(opening) == LIST(COMMITTED));
              CHECK(oneDisruption, !replacing);
              rounds++; newLeftOut = leftOut;
              write(COMMITTED, opening);
              leftOut = newLeftOut; absent = (KEEPS(ABSENT_AFTER_OPEN) -> 0 : leftOut) }

  /* An absence counts as a vote if it is read after the round opened. */
  :: d_step { IN_ROUND && (leftOut & ~pods & ~absent) -> absent = absent | (leftOut & ~pods) }

  /* Commit, or abandon at any moment: safety uses no clock. */
  :: d_step { IN_ROUND && ALL(VOTED) -> CHECK(dataStays, !(holding & ~LIST(TARGET))); former = 0; write(TARGET, 0) }
  :: d_step { IN_ROUND && MAY_FAIL -> faults++; write(COMMITTED, 0) }

  /* Verify. */
  :: d_step { ON_TRIAL && COMMITTED != FATAL && ALL(RUNS_COMMITTED) ->
              verified = COMMITTED;
              failed = (failed == COMMITTED || failed != proposed -> 0 : failed); touch() }

  /* Mark a generation that keeps exiting as failed. By bad luck, a good one may. */
  :: d_step { ON_TRIAL && failed != COMMITTED && (COMMITTED == FATAL || MAY_FAIL) ->
              faults = faults + (COMMITTED != FATAL); failed = COMMITTED; touch() }
  od
}

/* The operator. It may die or dawdle between any two steps. */
proctype operator() {
end:
  do
  /* The user edits. The pool list changes only from a settled tenant. */
  :: d_step { edited < GENERATIONS && proposed == edited &&
              (LIST(edited + 1) == LIST(edited) || (!lost && COMMITTED == edited)) -> edited++ }

  /* New pods come first, then the Secret, then the record, and only then is
     the Secret pruned, from a read that may be old by the time of the write. */
  :: d_step { LIST(edited) & ~wanted -> wanted = wanted | LIST(edited) }
  :: d_step { !keep && proposed != edited && !IN(edited, secret) -> secret = secret | BIT(edited) }
  :: d_step { !keep && proposed != edited && IN(edited, secret) && BETWEEN_ROUNDS -> proposed = edited; touch() }
  :: d_step { !keep && !lost && COMMITTED && (secret & ~NAMED) -> keep = NAMED }
  :: d_step { keep -> secret = secret & keep; keep = 0 }

  /* A pool's StatefulSet goes once the committed list lacks it. */
  :: d_step { BETWEEN_ROUNDS && COMMITTED == edited && (wanted & ~LIST(edited)) -> wanted = LIST(edited) }

  /* Replace pod 0 under a hold, as a rolling update does. */
  :: d_step { rolls < ROLLS && BETWEEN_ROUNDS -> rolls++; replacing = DECIDED;
              if :: KEEPS(HOLD) -> hold = true; touch() :: else fi }
  :: d_step { replacing == DECIDED -> remove(0); replacing = DELETED }
  :: d_step { replacing == DELETED && (EXISTS(0) || !IN(0, wanted)) -> replacing = 0; hold = false; touch() }

  /* A lost record is made anew, with nothing committed, and with the pods that
     existed after the loss as members. */
  :: d_step { LOSE_RECORD && MAY_FAIL && !lost -> faults++; lost = MISSING; touch() }
  :: d_step { lost == MISSING -> lost = PODS_READ; former = (KEEPS(FORMER) -> pods : 0) }
  :: d_step { lost == PODS_READ && !keep && IN(edited, secret) ->
              lost = 0; recordUID++; proposed = edited; failed = 0;
              rounds = (KEEPS(VOTE_NAMES_UID) -> rounds : 0);
              write((KEEPS(COMMITS_NOTHING) -> 0 : edited), 0); verified = 0 }

  /* Old content is written back under the same UID. */
  :: d_step { ROLL_BACK && MAY_FAIL && BETWEEN_ROUNDS && COMMITTED > 1 && IN(1, secret) -> faults++; write(1, 0) }
  od
}

init {
  atomic {
    record[1].committed = 1;
    for (each : 0 .. PODS - 1) {
      if
      :: IN(each, LIST(1)) -> running[each] = 1; saved[each] = 1; staged[each] = BIT(1)
      :: else
      fi;
      run pod(each)
    }
    each = 0;
    run leader();
    run operator()
  }
  do
  :: d_step { !lost && COMMITTED && !IN(COMMITTED, secret) -> CHECK(bootsFromTheRecord, false) }
  /* Faults may stop early. Once they have, see where things come to rest. */
  :: d_step { MAY_FAIL -> faults = FAULTS }
  :: timeout ->
     if
     :: d_step { TARGET -> write(COMMITTED, 0) }  /* the round's timer */
     :: d_step { !TARGET ->
                 CHECK(converges, ALL(RUNS_COMMITTED) && (COMMITTED == edited || failed == edited));
                 CHECK(fatalIsUndone, COMMITTED != FATAL || !verified || LIST(verified) != LIST(FATAL)) };
        break
     fi
  od
}
