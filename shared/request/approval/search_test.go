package approval_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/settings"
)

// searchAll follows a search's cursors to its end, two results at a time.
func searchAll(team *relaytest.ServiceTeam, m *relaytest.Member, s api.Search) (found []api.Found) {
	for after := ""; ; {
		page := check.Must(team.Requests.Search(team.T.Context(), m.Device, s, after, 2))
		if found, after = append(found, page.Items...), page.Next; after == "" {
			return found
		}
	}
}

func wantFound(team *relaytest.ServiceTeam, m *relaytest.Member, s api.Search, want ...api.RequestID) {
	team.T.Helper()
	var got []api.RequestID
	for _, f := range searchAll(team, m, s) {
		got = append(got, f.ID)
	}
	if !slices.Equal(got, want) {
		team.T.Errorf("%s searches for %+v and finds %v, want %v", m.Handle, s, got, want)
	}
}

func patchResult(team *relaytest.ServiceTeam, reply string, names ...string) api.Result {
	upload := team.Upload(team.Owner, append(names, api.PatchName)...)
	return api.Result{Reply: reply, Upload: upload, Changes: &api.Changes{
		Patch: fmt.Sprintf("%x", sha256.Sum256([]byte(api.PatchName))),
		Files: []api.ChangedFile{{Path: "billing/limits.go", From: "billing/quota.go", Kind: api.FileRenamed}},
	}}
}

func TestSearchFindsEveryPartOfARequestAndShowsItsLine(t *testing.T) {
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		padding := strings.Repeat("Some other words come first.\n", 2000)
		id := check.Must(team.TryAsk(api.Ask{
			To: "owner", Text: padding + "Is the Café open?", Access: api.Action,
			Upload: team.Upload(team.Asker, "menu.pdf"),
		})).ID
		wantFound(team, team.Owner, api.Search{Words: "cafe menu"}, id)
		team.Decide(id, api.Approve)
		_, lease := team.Launch()
		team.Reply(id, lease, patchResult(team, padding+"Raise maxRetryCount.\nThat is all.", "report.csv"))
		for words, want := range map[string]api.Match{
			"CAFE":  {In: api.InRequest, Line: "Is the Café open?"},
			"retry": {In: api.InReply, Line: "Raise maxRetryCount."},
			"menu":  {In: api.InAttachment, Line: "menu.pdf"}, "port.csv @owner": {In: api.InFile, Line: "report.csv"},
			"limits.go": {In: api.InChangedPath, Line: "billing/limits.go"},
			"quota.go":  {In: api.InChangedPath, Line: "billing/quota.go"},
		} {
			for _, m := range []*relaytest.Member{team.Asker, team.Owner} {
				if found := searchAll(team, m, api.Search{Words: words}); len(found) != 1 || *found[0].Match != want {
					t.Errorf("%s searches for %q and finds %+v", m.Handle, words, found)
				}
			}
		}
		wantFound(team, team.Asker, api.Search{Words: "cafe retry menu limits"}, id)
		wantFound(team, team.Asker, api.Search{Words: "cafe absent"})
		wantFound(team, team.Asker, api.Search{Words: "private-project"})
		wantFound(team, team.Join("Stranger"), api.Search{Words: "cafe"})
	})
}

func TestAskerFindsOnlyWhatWasShared(t *testing.T) {
	drafted := []string{"salaries", "payroll.csv", "limits.go"}
	for name, c := range map[string]struct {
		end          func(*relaytest.ServiceTeam, api.RequestID)
		asker, owner []string
	}{
		"in review": {end: func(*relaytest.ServiceTeam, api.RequestID) {}, owner: drafted},
		"withheld": {asker: []string{"sorry"}, owner: append([]string{"sorry"}, drafted...),
			end: func(team *relaytest.ServiceTeam, id api.RequestID) {
				d := team.NewDecision(id, api.Decline)
				d.Note = "Sorry"
				check.NoError(team.T, team.TryDecide(id, d))
			}},
		"cancelled": {owner: drafted, end: func(team *relaytest.ServiceTeam, id api.RequestID) {
			check.Must(team.Requests.Cancel(team.T.Context(), team.Asker.Device, id))
		}},
		"shared": {asker: drafted, owner: drafted,
			end: func(team *relaytest.ServiceTeam, id api.RequestID) { team.Decide(id, api.Approve) }},
		"edited": {asker: []string{"harmless"}, owner: []string{"harmless"},
			end: func(team *relaytest.ServiceTeam, id api.RequestID) {
				r := team.See(team.Owner, id)
				check.Must(team.Requests.Draft(team.T.Context(), team.Owner.Browser, id, api.Draft{
					Version: r.Version, Digest: r.Digest, Text: "Harmless", Drop: []string{"payroll.csv", api.PatchName},
					Share: true,
				}))
			}},
	} {
		t.Run(name, func(t *testing.T) {
			relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
				id := team.Ask(api.Action)
				review := team.NewDecision(id, api.Approve)
				review.Review = true
				check.NoError(t, team.TryDecide(id, review))
				_, lease := team.Launch()
				team.Reply(id, lease, patchResult(team, "Here are the salaries.", "payroll.csv"))
				c.end(team, id)
				if n := team.SearchTextsWith("salaries"); n > 1 && !slices.Contains(c.asker, "salaries") {
					t.Error("the asker's search text has what was not shared")
				}
				for m, visible := range map[*relaytest.Member][]string{team.Asker: c.asker, team.Owner: c.owner} {
					wantFound(team, m, api.Search{Words: "launch"}, id)
					for _, word := range append([]string{"sorry", "harmless"}, drafted...) {
						if slices.Contains(visible, word) {
							wantFound(team, m, api.Search{Words: word}, id)
						} else {
							wantFound(team, m, api.Search{Words: word})
						}
					}
				}
			})
		})
	}
}

func TestRequestIsFoundByItsWholeID(t *testing.T) {
	relaytest.Simulate(t, func(_ *testing.T, team *relaytest.ServiceTeam) {
		ended, lease := team.Running()
		team.Reply(ended, lease, api.Result{Reply: "Tuesday"})
		time.Sleep(time.Second)
		open := check.Must(team.TryAsk(api.Ask{To: "owner", Text: "As in " + string(ended)})).ID
		wantFound(team, team.Asker, api.Search{Words: string(ended)}, open, ended)
		wantFound(team, team.Owner, api.Search{Words: strings.ToUpper(string(open))}, open)
		wantFound(team, team.Owner, api.Search{Words: string(ended) + " tuesday"}, ended)
		wantFound(team, team.Owner, api.Search{Words: string(ended) + " absent"})
		wantFound(team, team.Asker, api.Search{Words: string(open[:20])})
		wantFound(team, team.Join("Stranger"), api.Search{Words: string(ended)})
	})
}

func TestDeletedRequestIsFoundByNobody(t *testing.T) {
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		id, lease := team.Running()
		team.Reply(id, lease, api.Result{Reply: "Tuesday"})
		wantFound(team, team.Owner, api.Search{Words: "tuesday"}, id)
		check.Must(team.Requests.Delete(t.Context(), team.Asker.Device, id))
		for _, s := range []api.Search{
			{Words: "tuesday"}, {Words: "launch"}, {Words: "owner"}, {Words: string(id)}, {State: "completed"},
		} {
			wantFound(team, team.Asker, s)
			wantFound(team, team.Owner, s)
		}
	})
}

func TestReplyThatComesAfterTheLeaseLapsedIsFound(t *testing.T) {
	relaytest.Simulate(t, func(_ *testing.T, team *relaytest.ServiceTeam) {
		id, lease := team.Running()
		team.Advance(5 * time.Minute)
		wantFound(team, team.Asker, api.Search{Words: "launch", State: "uncertain"}, id)
		team.Reply(id, lease, api.Result{Reply: "Tuesday"})
		wantFound(team, team.Asker, api.Search{Words: "tuesday", State: "completed"}, id)
		if n := team.SearchTextsWith("tuesday"); n != 2 {
			team.T.Errorf("the reply is in %d search texts, want one for each party", n)
		}
	})
}

func TestSearchFiltersByPersonStateAndDateAcrossPages(t *testing.T) {
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		team.Join("Zoë Park")
		var ids []api.RequestID // One is asked each day from 1 January 2000, and those at even positions are cancelled.
		for i, to := range []string{"owner", "owner", "zoe", "me", "owner", "zoe"} {
			ids = append(ids, check.Must(team.TryAsk(api.Ask{To: to, Text: "Find it"})).ID)
			if i%2 == 0 {
				check.Must(team.Requests.Cancel(t.Context(), team.Asker.Device, ids[i]))
			}
			time.Sleep(24 * time.Hour)
		}
		for s, positions := range map[api.Search][]int{
			{Words: "find"}:                            {5, 4, 3, 2, 1, 0},
			{Person: "ZOE PARK"}:                       {5, 2},
			{Person: "me"}:                             {3},
			{Person: "@owner", State: "cancelled"}:     {4, 0},
			{State: "open"}:                            {5, 3, 1},
			{State: "ended", Words: "find"}:            {4, 2, 0},
			{State: "failed"}:                          {},
			{Since: "2000-01-02", Until: "2000-01-05"}: {4, 3, 2, 1},
			{Until: "2000-01-02T00:30:00+01:00"}:       {0},
			{Since: "1000-01-01", Until: "9999-12-31"}: {5, 4, 3, 2, 1, 0},
			{Until: "1000-01-01"}:                      {},
		} {
			var want []api.RequestID
			for _, i := range positions {
				want = append(want, ids[i])
			}
			wantFound(team, team.Asker, s, want...)
		}
		for s, words := range map[api.Search]string{
			{Person: "nobody"}: "Nobody here", {State: "done"}: "must be one of", {Since: "yesterday"}: "Write a date",
			{Since: "2000-01-02", Until: "2000-01-01"}: "wrong way round",
		} {
			_, err := team.Requests.Search(t.Context(), team.Asker.Device, s, "", 0)
			if err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("%+v gives %v", s, err)
			}
		}
	})
}

func TestSearchWithTooMuchToReadSaysSoAndCanBeContinued(t *testing.T) {
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		team.SetLimits(func(l *settings.Limits) { l.OpenRequests, l.RequestsPerMinute = 1000, 1000 })
		oldest := check.Must(team.TryAsk(api.Ask{To: "owner", Text: "A needle"})).ID
		time.Sleep(time.Second)
		for range 620 {
			check.Must(team.TryAsk(api.Ask{To: "owner", Text: strings.Repeat("h", 60<<10)}))
		}
		needle := api.Search{Words: "needle"}
		first := check.Must(team.Requests.Search(t.Context(), team.Asker.Device, needle, "", 0))
		if !first.StoppedEarly || len(first.Items) != 0 {
			t.Fatalf("the first page is %+v", first)
		}
		rest := check.Must(team.Requests.Search(t.Context(), team.Asker.Device, needle, first.Next, 0))
		if rest.StoppedEarly || rest.Next != "" || len(rest.Items) != 1 || rest.Items[0].ID != oldest {
			t.Errorf("the second page is %+v", rest)
		}
	})
}

func TestSearchTextsThatAreAddedAfterAnUpgradeHideNothingAndRevealNothing(t *testing.T) {
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		var ids []api.RequestID
		for range 3 {
			id, lease := team.Running()
			team.Reply(id, lease, patchResult(team, "Tuesday", "report.csv"))
			ids = append([]api.RequestID{id}, ids...)
			time.Sleep(time.Second)
		}
		team.DropSearchTexts()
		check.Must(team.Requests.Delete(t.Context(), team.Asker.Device, ids[2]))
		search := api.Search{Words: "launch tuesday report.csv limits.go", State: "completed"}
		for range 2 {
			wantFound(team, team.Asker, search, ids[:2]...)
			wantFound(team, team.Owner, search, ids[:2]...)
			team.Advance(6 * time.Minute)
		}
		if n := team.SearchTextsWith(search.Words); n != 4 {
			t.Errorf("%d search texts have the words, want two for each request that is left", n)
		}
	})
}
