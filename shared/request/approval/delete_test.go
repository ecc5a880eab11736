package approval_test

import (
	"strings"
	"testing"
	"time"

	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/settings"
	"github.com/errand-relay/errand/shared/store"
)

const secretWords = "quarterly figures"

// completedWithFiles returns a completed request that has a file on each side.
func completedWithFiles(team *relaytest.ServiceTeam, key string) api.RequestID {
	in := api.Ask{To: "owner", Text: "Find the " + secretWords, Upload: team.Upload(team.Asker, secretWords+".csv")}
	id := check.Must(team.Requests.Ask(team.T.Context(), team.Asker.Device, in, key)).ID
	team.Decide(id, api.Approve)
	_, lease := team.Launch()
	team.Reply(id, lease,
		api.Result{Reply: "Here are the " + secretWords, Upload: team.Upload(team.Owner, secretWords+".pdf")})
	return id
}

// tableContains reports whether any row, opened with the workspace's keys, has these words.
func tableContains(team *relaytest.ServiceTeam, words string) (found bool) {
	team.Commit(func(tx *store.Tx) {
		for _, row := range team.Rows() {
			plain, _ := tx.Keys.Open(row.Data, row.Partition+"\x00"+row.Sort)
			found = found || strings.Contains(string(plain), words)
		}
	})
	return found || team.SearchTextsWith(words) > 0
}

func countChunks(team *relaytest.ServiceTeam) int {
	return len(check.Must(team.Ports.Blob.List(team.T.Context(), "", "")).Blobs)
}

func TestDeletedRequestLeavesOnlyItsHistoryAndNeverRunsAgain(t *testing.T) {
	t.Parallel()
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		id := completedWithFiles(team, "once")
		team.SetLimits(func(l *settings.Limits) { l.StoredBytes = 20 })
		if !tableContains(team, secretWords) || countChunks(team) != 2 {
			t.Fatal("the request was not stored")
		}
		check.Refused(t, api.CodeForbidden, check.ErrorOf(team.Requests.Delete(t.Context(), team.Owner.Device, id)))
		check.Must(team.Requests.Delete(t.Context(), team.Asker.Device, id))
		team.Advance(time.Second)

		if tableContains(team, secretWords) || countChunks(team) != 0 {
			t.Errorf("content is left: %d chunks", countChunks(team))
		}
		check.Refused(t, api.CodeNotFound, check.ErrorOf(team.Requests.Get(t.Context(), team.Asker.Device, id)))
		if left := append(team.Box(team.Asker, api.BoxDone), team.Box(team.Asker, api.BoxUncollected)...); len(left) != 0 {
			t.Errorf("the asker still lists %v", left)
		}
		if seen := team.See(team.Owner, id); !seen.Deleted || !strings.HasPrefix(seen.Status, "Asker deleted") {
			t.Errorf("the owner sees %+v", seen)
		}
		trail := check.Must(team.Requests.Audit(t.Context(), team.Owner.Device, id, "")).Items
		if last := trail[len(trail)-1]; last.Event != "deleted" || last.Actor != team.Asker.ID {
			t.Errorf("the trail ends with %+v", last)
		}

		check.Must(team.Requests.Delete(t.Context(), team.Owner.Browser, id))
		// The quota is back.
		again := api.Ask{To: "owner", Text: "Find the " + secretWords, Upload: team.Upload(team.Asker, "a", "b")}
		check.Refused(t, api.CodeDeleted, check.ErrorOf(team.Requests.Ask(t.Context(), team.Asker.Device, again, "once")))
	})
}

func TestOnlyAnEndedRequestIsDeletedAndNoLateResultRefillsIt(t *testing.T) {
	t.Parallel()
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		id, lease := team.Running()
		check.Refused(t, api.CodeConflict, check.ErrorOf(team.Requests.Delete(t.Context(), team.Asker.Device, id)))
		check.Refused(t, api.CodeNotFound,
			check.ErrorOf(team.Requests.Delete(t.Context(), team.Join("Administrator").Browser, id)))
		team.Advance(time.Hour)
		team.WantState(id, api.Uncertain)
		check.Refused(t, api.CodeConflict, check.ErrorOf(team.Requests.Delete(t.Context(), team.Owner.Browser, id)))
		check.Must(team.Requests.Cancel(t.Context(), team.Owner.Browser, id))
		check.Must(team.Requests.Delete(t.Context(), team.Owner.Browser, id))
		check.Refused(t, api.CodeLeaseLost, check.ErrorOf(team.Work.Result(t.Context(), team.Owner.Device, id,
			api.Result{Lease: lease, Outcome: api.OutcomeReplied, Reply: "Late"})))
	})
}

func TestFollowUpCarriesNoDeletedTurn(t *testing.T) {
	t.Parallel()
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		first := completedWithFiles(team, "")
		next := check.Must(team.TryAsk(api.Ask{ReplyTo: first, Text: "And last year's?"})).ID
		check.Must(team.Requests.Delete(t.Context(), team.Owner.Browser, first))
		check.Refused(t, api.CodeDeleted, check.ErrorOf(team.TryAsk(api.Ask{ReplyTo: first, Text: "Again?"})))
		team.Decide(next, api.Approve)
		if work, _ := team.Claim(); len(work.Earlier) != 0 || work.Resume != "" {
			t.Errorf("the worker was given %+v", work)
		}
	})
}

func TestNothingExpiresUntilRetentionIsSet(t *testing.T) {
	t.Parallel()
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		const day = 24 * time.Hour
		schedule := func() { check.NoError(t, team.Accounts.EmitRetentionIfDue(t.Context())); team.Advance(time.Minute) }
		var old []api.RequestID
		for range 60 {
			id := team.Ask(api.ReadOnly)
			check.Must(team.Requests.Cancel(t.Context(), team.Asker.Device, id))
			old = append(old, id)
		}
		old = append(old, completedWithFiles(team, ""))
		waiting, endedLately := team.Ask(api.ReadOnly), team.Ask(api.ReadOnly)
		team.Advance(20 * day)
		check.Must(team.Requests.Cancel(t.Context(), team.Asker.Device, endedLately))
		schedule()
		team.WantState(old[60], api.Completed)

		check.NoError(t, team.Store.Configure(t.Context(), func(s *settings.Workspace) error {
			s.RetentionDays = 10
			return nil
		}))
		schedule()
		for _, id := range old {
			check.Refused(t, api.CodeNotFound, check.ErrorOf(team.Requests.Get(t.Context(), team.Owner.Device, id)))
		}
		if tableContains(team, secretWords) || countChunks(team) != 0 {
			t.Error("content outlived its retention")
		}
		team.WantState(waiting, api.Pending)
		team.WantState(endedLately, api.Cancelled)
	})
}
