//go:build unix

package formats_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/command/dev"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/policy"
	"github.com/errand-relay/errand/cli/worker"
	"github.com/errand-relay/errand/cli/worker/runlog"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/backup"
)

// RoundTrip sends a request with the credential.
func (c credential) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set(c.Header, c.Value)
	return http.DefaultTransport.RoundTrip(req)
}

func (c credential) verify(t *testing.T, r *relaytest.Relay, live bool) {
	t.Helper()
	me, err := check.Must(client.New(home.Connection{URL: r.URL}, client.WithTransport(c))).Me(t.Context())
	if live && (err != nil || me.ID != c.Of) || !live && api.CodeOf(err) != api.CodeUnauthenticated {
		t.Errorf("the %s is taken for %q (%v), and live should be %t", c.Description, me.Name, err, live)
	}
}

// people signs the set's asker and owner in.
func (s set) people(t *testing.T, r *relaytest.Relay) (asker, owner *relaytest.Person) {
	team := r.AddTeam()
	asker, owner = team.Asker, team.Owner
	wantEqual(t, "the accounts", []api.Person{asker.Person, owner.Person}, []api.Person{s.Asker, s.Owner})
	s.checkPasskey(t, r.Services())
	return asker, owner
}

// checkHistory checks the data that both an upgrade and a restore must keep.
func (s set) checkHistory(t *testing.T, asker, owner *relaytest.Person) {
	ctx := t.Context()
	completed := s.Requests[api.Completed]
	wantEqual(t, "the owner administers", check.Must(owner.Client.Me(ctx)).Admin, true)
	var members []string
	for listing, err := range asker.Client.People(ctx, "") {
		check.NoError(t, err)
		members = append(members, listing.Handle)
	}
	wantEqual(t, "the members", slices.Sorted(slices.Values(members)), []string{"asker", "owner", "returner"})

	wantEqual(t, "the reply", asker.See(completed).Reply, replyText)
	wantEqual(t, "the asker's files", owner.Download(completed, api.SideInputs), map[string]string{inputName: inputFile})
	wantEqual(t, "the reply's files", asker.Download(completed, api.SideReply), map[string]string{replyName: replyFile})
	wantEqual(t, "the note", asker.See(s.Requests[api.Declined]).Note, declineNote)
	wantEqual(t, "what the asker sees of a reply in review", asker.See(s.Requests[api.Review]).Reply, "")

	s.checkSearch(t, asker, owner)

	var said []string
	for _, m := range check.Must(owner.Client.Messages(ctx, s.Channel, "", "")).Messages {
		said = append(said, m.From.Handle+": "+m.Text)
	}
	wantEqual(t, "the channel", said, []string{"asker: " + messages[0], "owner: " + messages[1]})

	checkReplay(t, owner, s.Live)
}

func (s set) checkSearch(t *testing.T, asker, owner *relaytest.Person) {
	finds := func(p *relaytest.Person, words string, state api.State) bool {
		found := check.Must(p.Client.SearchRequests(t.Context(), api.Search{Words: words}, "", api.MaxRequestsPerPage))
		return slices.ContainsFunc(found.Items, func(f api.Found) bool { return f.ID == s.Requests[state] })
	}
	for _, words := range []string{question, replyText, inputName, replyName} {
		wantEqual(t, "a search for "+words+" finds the completed request", finds(asker, words, api.Completed), true)
	}
	wantEqual(t, "a search finds the note", finds(asker, declineNote, api.Declined), true)
	wantEqual(t, "the owner finds a reply in review", finds(owner, replyText, api.Review), true)
	wantEqual(t, "the asker finds a reply in review", finds(asker, replyText, api.Review), false)
}

func checkReplay(t *testing.T, owner *relaytest.Person, id api.LiveID) {
	var replay []api.LiveEvent
	for _, e := range owner.Replay(id) {
		replay = append(replay, api.LiveEvent{Type: e.Type, Text: e.Text})
	}
	wantEqual(t, "the replay", replay,
		append(slices.Clone(events), api.LiveEvent{Type: api.EventEnd, Text: "It finished."}))
}

func (s set) checkRequests(t *testing.T, asker *relaytest.Person, became map[api.State]api.State) {
	for state, id := range s.Requests {
		want, changed := became[state]
		if !changed {
			want = state
		}
		seen := asker.See(id)
		wantEqual(t, "the "+string(state)+" request", []any{seen.State, seen.Text, seen.Asker, seen.Owner},
			[]any{want, question, s.Asker, s.Owner})
	}
	listed := map[api.RequestID]bool{}
	for _, box := range []api.Box{api.BoxSent, api.BoxDone} {
		for _, summary := range check.Must(asker.Client.NewestRequests(t.Context(), box, api.MaxRequestsPerPage)) {
			listed[summary.ID] = true
		}
	}
	wantEqual(t, "the asker's lists", slices.Sorted(maps.Keys(listed)),
		slices.Sorted(slices.Values(append(slices.Collect(maps.Values(s.Requests)), s.Ran))))
}

func TestNoUpgradeRevivesADeadCredentialOrDropsALiveOne(t *testing.T) {
	eachSet(t, func(t *testing.T, s set) {
		r := s.serve(t)
		kinds := map[bool]int{}
		for _, c := range s.Credentials {
			c.verify(t, r, c.Live)
			kinds[c.Live]++
		}
		wantEqual(t, "there are both live and dead ones", kinds[true] > 0 && kinds[false] > 0, true)
	})
}

func TestStoredRequestsGetSearchTextsAndAreStillFound(t *testing.T) {
	eachSet(t, func(t *testing.T, s set) {
		r := s.serve(t)
		asker, owner := s.people(t, r)
		check.NoError(t, r.RunSchedules())
		check.Eventually(t, "the completed request has a search text for both its people", func() bool {
			texts := 0
			for _, row := range r.Rows() {
				if strings.HasPrefix(row.Partition, "search#") && strings.HasSuffix(row.Sort, string(s.Requests[api.Completed])) {
					texts++
				}
			}
			return texts == 2
		})
		s.checkSearch(t, asker, owner)
	})
}

func TestStoredWorkspaceOpensWholeAndItsRequestsGoOn(t *testing.T) {
	eachSet(t, func(t *testing.T, s set) {
		asker, owner := s.people(t, s.serve(t))
		s.checkHistory(t, asker, owner)
		s.checkRequests(t, asker, nil)
		folders := map[string]string{}
		for _, a := range check.Must(owner.Client.Agents(t.Context())) {
			folders[a.Name] = a.Profile.Folder
		}
		wantEqual(t, "the agents", folders, map[string]string{"helper": relaytest.Profile.Folder, "echo": agentFolder})

		wantEqual(t, "a pending request, once approved",
			owner.Decide(s.Requests[api.Pending], api.Approve).State, api.Approved)
		wantEqual(t, "its files", owner.Download(s.Requests[api.Pending], api.SideInputs),
			map[string]string{inputName: inputFile})
		owner.Decide(s.Requests[api.Review], api.Approve)
		wantEqual(t, "a reply in review, once shared", asker.See(s.Requests[api.Review]).Reply, replyText)
		wantEqual(t, "its files", asker.Download(s.Requests[api.Review], api.SideReply),
			map[string]string{replyName: replyFile})
	})
}

func TestStoredWorkspaceIsStillRefusedAsACopy(t *testing.T) {
	eachSet(t, func(t *testing.T, s set) {
		r, err := dev.Start(t.Context(), dev.Config{Dir: s.path(dataFolder)})
		if err == nil {
			defer r.Close()
		}
		if !errors.Is(err, store.ErrCopied) {
			t.Errorf("starting on a copy gave %v", err)
		}
	})
}

func TestStoredHomeOpensWholeAndDeliversItsResultWithoutRunningAgain(t *testing.T) {
	eachSet(t, func(t *testing.T, s set) {
		r := s.serve(t)
		h := home.Home{Dir: s.path(homeFolder)}
		check.NoError(t, h.UpdateConnection("", func(c *home.Connection) error {
			c.URL = r.URL
			return nil
		}))
		connection := check.Must(h.Connection(""))
		echo, _ := connection.Agent("echo")
		wantEqual(t, "the connection", []any{connection.Person, echo.Kind, echo.Folder},
			[]any{s.Owner, api.KindCommand, agentFolder})
		saved := check.Must(policy.ListSaved(h))
		if len(saved) != 1 || saved[0].Rule != savedRule ||
			saved[0].Scope != (policy.Scope{Connection: connection.ID, Asker: s.Asker, Agent: "echo"}) {
			t.Errorf("the saved rules are %+v", saved)
		}
		wantEqual(t, "the earlier run", check.Must(runlog.HistoryIn(h).Get(s.Ran)).Outcome, api.OutcomeReplied)

		ctx, stop := context.WithTimeout(t.Context(), relaytest.Timeout)
		defer stop()
		var runs []worker.EventType
		check.NoError(t, worker.Run(ctx, worker.Config{Home: h,
			Env: []string{"HOME=" + t.TempDir()},
			Notify: func(e worker.Event) {
				if e.Request != "" {
					runs = append(runs, e.Event)
					stop()
				}
			}}))
		wantEqual(t, "what the worker did", runs, []worker.EventType{worker.EventFinished})
		asker, _ := s.people(t, r)
		if late := asker.See(s.Requests[api.Uncertain]); late.State != api.Completed ||
			!strings.Contains(late.Reply, question) {
			t.Errorf("the undelivered request is %s, with the reply %q", late.State, late.Reply)
		}
	})
}

func TestStoredBackupRestoresWholeAndRevivesNothing(t *testing.T) {
	eachSet(t, func(t *testing.T, s set) {
		r := relaytest.Start(t)
		file := bytes.NewReader(check.Must(os.ReadFile(s.path(backupFile))))
		verified := check.Must(backup.Verify(t.Context(), file, r.BackupTarget().Kinds,
			check.Must(age.ParseX25519Identity(s.BackupKey))))
		summary := check.Must(r.BackupTarget().Restore(t.Context(), verified, func(context.Context) error { return nil }))
		wantEqual(t, "the files that lack chunks", len(summary.Incomplete), 0)
		r.Restart() // The functions must load the backup's keys.
		for _, c := range s.Credentials {
			c.verify(t, r, false)
		}
		asker, owner := s.people(t, r)
		s.checkHistory(t, asker, owner)
		s.checkRequests(t, asker,
			map[api.State]api.State{api.Pending: api.Cancelled, api.Approved: api.Cancelled, api.Review: api.Cancelled})
	})
}
