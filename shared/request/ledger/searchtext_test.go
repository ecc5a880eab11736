package ledger_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/settings"
)

// answered makes a request that the owner answers by hand.
func answered(team *relaytest.Team, question, reply string) api.RequestID {
	time.Sleep(time.Second)
	id := team.Ask(question, api.ReadOnly)
	seen := team.Owner.See(id)
	team.Owner.Draft(id, api.Draft{Version: seen.Version, Digest: seen.Digest, Text: reply, Share: true})
	return id
}

func wantFound(t *testing.T, p *relaytest.Person, words string, want ...api.RequestID) {
	t.Helper()
	var got []api.RequestID
	for _, found := range check.Must(p.Client.SearchRequests(t.Context(), api.Search{Words: words}, "", 10)).Items {
		got = append(got, found.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s searches for %q and finds %v, want %v", p.Handle, words, got, want)
	}
}

func TestStaleSearchTextsHideNothingNewAndShowNothingDeleted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var replica relaytest.Replica
		team := relaytest.NewTeam(t, relaytest.InMemory, replica.Attach)
		kept, deleted := answered(team, "When?", "Tuesday"), answered(team, "And then?", "Next Tuesday")
		answered(team, "Where?", "Here")
		replica.Freeze(team.Relay)
		check.NoError(t, team.Asker.Client.Delete(t.Context(), deleted))
		later := answered(team, "Still?", "Yes, Tuesday")
		wantFound(t, team.Asker, "tuesday", later, kept)
		wantFound(t, team.Owner, "tuesday", later, kept)
	})
}

func TestRequestThatDoesNotCompressIsStoredAndFound(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		team, random := relaytest.NewTeam(t, relaytest.InMemory), rand.New(rand.NewPCG(1, 2))
		var noise strings.Builder
		for noise.Len() < api.MaxReplyTextBytes-20 {
			noise.WriteRune('가' + random.Int32N(11_000))
		}
		before := answered(team, "When?", "Tuesday")
		noisy := answered(team, "Say anything", noise.String()+" Tuesday")
		if n := team.SearchTextsWith("tuesday"); n != 2 {
			t.Errorf("there are %d search texts, want only the short request's two", n)
		}
		wantFound(t, team.Asker, "tuesday", noisy, before)
	})
}

func TestSearchTextsAreRebuiltByARestoreAndErasedWithAnAccount(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		original := relaytest.NewTeam(t, relaytest.InMemory)
		answered(original, "When?", "Tuesday")
		team := original.Restored(relaytest.InMemory).AddTeam()
		if n := team.SearchTextsWith("when tuesday"); n != 2 {
			t.Errorf("a restore left %d search texts, want one for each party", n)
		}
		deletion := client.Call{Method: "POST", Path: "/v1/me/delete", Body: api.DeleteAccount{Handle: "owner"}}
		check.NoError(t, team.Owner.Browser.Do(t.Context(), deletion, nil))
		time.Sleep(20 * time.Minute)
		for _, word := range []string{"when", "tuesday", "owner"} {
			if n := team.SearchTextsWith(word); n != 0 {
				t.Errorf("%d search texts still have %q", n, word)
			}
		}
	})
}

func TestUpgradeRemovesSearchTextsThatAnEarlierReleaseLeftBehind(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		team := relaytest.NewTeam(t, relaytest.InMemory)
		kept, deleted := answered(team, "When?", "Tuesday"), answered(team, "And then?", "Friday")
		time.Sleep(10 * time.Minute)
		var putBack []cloud.Write
		for _, row := range team.Rows() {
			if strings.HasPrefix(row.Partition, "search#") {
				putBack = append(putBack, cloud.Write{Op: cloud.Put, Key: row.Key, Data: row.Data, Expect: cloud.AnyVersion})
			}
		}
		// The first release deletes a request without touching its search texts, and stores no state in an entry.
		check.NoError(t, team.Asker.Client.Delete(t.Context(), deleted))
		team.DropSearchTexts()
		check.NoError(t, team.Ports.Table.Commit(t.Context(), putBack))
		if n := team.SearchTextsWith("friday"); n != 2 {
			t.Fatalf("%d search texts were left behind", n)
		}

		team.Configure(func(w *settings.Workspace) { w.Release = "v9.0.0" })
		time.Sleep(10 * time.Minute)
		if left, others := team.SearchTextsWith("friday"), team.SearchTextsWith("tuesday"); left != 0 || others != 2 {
			t.Errorf("the deleted request has %d search texts, and the other has %d", left, others)
		}
		wantFound(t, team.Asker, "tuesday", kept)
		wantFound(t, team.Owner, "friday")
	})
}
