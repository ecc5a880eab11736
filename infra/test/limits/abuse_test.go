package limits_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/provider/fakeprovider"
)

// succeedsDuringFlood makes a call while someone floods the relay: before each commit of the named function, flood runs
// many times. The flood must cause at least one conflict, and the call must still succeed.
func (s *meteredTeam) succeedsDuringFlood(function string, flood func(), call func() error) {
	s.t.Helper()
	const callsPerCommit = 25
	before := s.meter.read().conflicts
	s.meter.interference.Store(&interference{function, func() {
		for range callsPerCommit {
			flood()
		}
	}})
	err := call()
	s.meter.interference.Store(nil)
	if conflicts := s.meter.read().conflicts - before; err != nil || conflicts == 0 {
		s.t.Fatalf("after %d conflicts: %v", conflicts, err)
	}
}

// fullJobsQueue simulates a jobs queue that someone has filled, by making its consumer hang.
var fullJobsQueue = relaytest.Wrap(func(function string, ports cloud.Ports) cloud.Ports {
	if function == "jobs" {
		ports.Table = stalledTable{ports.Table}
	}
	return ports
})

type stalledTable struct{ cloud.Table }

func (stalledTable) GetMany(ctx context.Context, _ []cloud.Key, _ cloud.Consistency) ([]cloud.Row, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestPairingWithoutEndDoesNotKeepSomeoneFromBeingBlocked(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		s.succeedsDuringFlood("people", func() { _ = s.connect(s.pairingCode(s.Asker)) }, func() error {
			return s.block(s.Owner, s.Asker, http.MethodPut)
		})
		s.refuses("cannot send", func() error { return check.ErrorOf(s.ask(api.Ask{Text: "Again"})) })
	})
}

func TestAnAskerWhoFloodsCanStillBeAnswered(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		decide := func(r api.Request, verdict api.Verdict) func() error {
			return func() error {
				return check.ErrorOf(s.Owner.Browser.Decide(s.t.Context(), r.ID,
					api.Decision{Decision: verdict, Version: r.Version, Digest: r.Digest}))
			}
		}
		plain := check.Must(s.ask(api.Ask{Text: "Plain"}))
		attached := check.Must(s.ask(api.Ask{Text: "Attached", Upload: s.uploadSparse(s.Asker, filesOfSize(1, 1)...)}))
		s.succeedsDuringFlood("requests", func() { _, _ = s.ask(api.Ask{Text: "Again"}) }, decide(plain, api.Decline))
		s.succeedsDuringFlood("requests", func() { _, _ = s.beginUpload(s.Asker, filesOfSize(1, 0)...) },
			decide(attached, api.Approve))
	})
}

func TestAnOwnerWhoKeepsChangingAgentsCannotHoldOnToARequest(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		asked := check.Must(s.ask(api.Ask{Text: "Never mind"}))
		changes := 1 // Publishing the agent was the first change.
		describe := func(n int) error {
			return check.ErrorOf(s.Owner.Client.PutAgent(s.t.Context(), "helper",
				api.AgentSpec{Profile: relaytest.Profile, Description: fmt.Sprint(n)}))
		}
		s.succeedsDuringFlood("requests", func() {
			if describe(changes+1) == nil {
				changes++
			}
		}, func() error { return check.ErrorOf(s.Asker.Client.Cancel(s.t.Context(), asked.ID)) })
		s.refuses("120 times a minute", func() error { return describe(0) })
		if err := describe(changes); err != nil || changes != 120 {
			s.t.Errorf("after %d changes, publishing the same again: %v", changes, err)
		}
	})
}

func TestAMemberWhoKeepsOpeningSocketsHoldsUpNoMessage(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		mine := s.join(s.Owner.Client, s.channel("asker"))
		ticket := check.Must(s.Asker.Client.Ticket(s.t.Context(), api.ChannelTopic(mine.channel)))
		s.succeedsDuringFlood("channels", func() { _ = s.listen(ticket).CloseNow() }, func() error {
			return mine.say("One word")
		})
	})
}

func TestTogglingABlockDoesNotStallTheOwnersWorker(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		s.Owner.Decide(check.Must(s.ask(api.Ask{Text: "First in the queue"})).ID, api.Approve)
		time.Sleep(time.Second)
		next := s.Owner.Decide(s.Add("colleague").Ask("owner", "Behind it", api.ReadOnly).ID, api.Approve)
		unblocks := 0
		toggle := func() {
			if s.block(s.Asker, s.Owner, http.MethodPut) == nil && s.block(s.Asker, s.Owner, http.MethodDelete) == nil {
				unblocks++
			}
		}
		s.succeedsDuringFlood("work", toggle, func() error {
			for range 2 { // The first claim may only clear away the abuser's request.
				s.Owner.Claim()
			}
			return nil
		})
		if state := s.Owner.See(next.ID).State; state != api.Preparing || unblocks != 10 {
			s.t.Errorf("after %d unblocks, the colleague's request is %s", unblocks, state)
		}
		s.refuses("10 times an hour", func() error { return s.block(s.Asker, s.Owner, http.MethodDelete) })
	}, fullJobsQueue)
}

func TestAMemberWhoFloodsAChannelSilencesNobody(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		id := s.channel("asker")
		sent := 1 // Joining counts as one message.
		loud, quiet := s.join(s.Asker.Client, id), s.join(s.Owner.Client, id)
		s.succeedsDuringFlood("channels", func() {
			if loud.say("Noise") == nil {
				sent++
			}
		}, func() error { return quiet.say("One word") })
		s.refuses("600 times a minute", func() error { return loud.say("Noise") })
		if sent != 600 {
			s.t.Errorf("%d got in", sent)
		}
	})
}

func TestAGuestWhoFloodsASessionSilencesNobody(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		ctx := s.t.Context()
		other := s.members(1)[0]
		id := s.openLive(s.Owner.Client, api.OpenLive{Commenters: []string{"asker", other.Handle}})
		sent := 0
		comment := func() error { return check.ErrorOf(s.Asker.Client.Comment(ctx, id, "Noise")) }
		s.succeedsDuringFlood("live", func() {
			if comment() == nil {
				sent++
			}
		}, func() error { return check.ErrorOf(s.stream(s.Owner.Client, id, 1, "Work")) })
		s.refuses("60 comments a minute", comment)
		if sent != 60 {
			s.t.Errorf("%d got in", sent)
		}
		s.allows(8<<10, "8 KiB", func(n int) error { return check.ErrorOf(other.Comment(ctx, id, ampersands(n))) })
	})
}

func TestAViewerWhoKeepsReconnectingDoesNotStallTheStream(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		id := s.openLive(s.Owner.Client, api.OpenLive{Viewers: []string{"asker"}})
		ticket := check.Must(s.Asker.Client.Ticket(s.t.Context(), api.LiveTopic(id)))
		s.succeedsDuringFlood("live", func() {
			_ = s.listen(ticket).CloseNow()
			synctest.Wait()
		}, func() error { return check.ErrorOf(s.stream(s.Owner.Client, id, 1, "Work")) })
	})
}

func TestAFloodOfPromptsStopsReachingItsApprovers(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		ctx := s.t.Context()
		id := s.openLive(s.Asker.Client, api.OpenLive{Gated: true})
		check.Must(s.Asker.Browser.Invite(ctx, id, "owner", api.RoleApprover))
		call := api.ToolCall{Name: "Bash", Text: "make", Fingerprint: "f"}
		open := func() api.PromptID {
			return check.Must(s.Asker.Client.Prompt(ctx,
				api.NewPrompt{ID: api.NewID[api.PromptID]("prm"), Live: id, Call: call})).ID
		}
		opened := 0
		kept := []api.PromptID(nil)
		work, lease := s.launch(check.Must(s.ask(api.Ask{Text: "Act", Access: api.Action})).ID)
		own := api.NewPrompt{ID: api.NewID[api.PromptID]("prm"), Request: work.Request, Lease: lease, Call: call}
		s.succeedsDuringFlood("prompts", func() {
			opened++
			if id := open(); opened == 240 || opened == 241 {
				kept = append(kept, id)
			} else {
				_ = s.Asker.Client.WithdrawPrompt(ctx, id, "")
			}
		}, func() error { return check.ErrorOf(s.Owner.Client.Prompt(ctx, own)) })

		var listed []api.PromptID
		for _, p := range s.prompts(s.Owner) {
			listed = append(listed, p.ID)
		}
		if !slices.Equal(listed, []api.PromptID{kept[0], own.ID}) || len(s.prompts(s.Asker)) != 2 {
			s.t.Errorf("after %d prompts, the approver's list is %v", opened, listed)
		}
	})
}

func TestAskersTakeTurnsInAWorkersQueue(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		var flood []api.RequestID
		for range 20 {
			flood = append(flood, s.Owner.Decide(check.Must(s.ask(api.Ask{Text: "Again"})).ID, api.Approve).ID)
		}
		for _, id := range flood[:10] {
			check.Must(s.Asker.Client.Cancel(s.t.Context(), id))
		}
		flood = append(flood[10:],
			s.Owner.Decide(check.Must(s.ask(api.Ask{Text: "With fewer unfinished"})).ID, api.Approve).ID)
		time.Sleep(time.Minute)
		late := s.Owner.Decide(s.Add("colleague").Ask("owner", "Mine", api.ReadOnly).ID, api.Approve)
		for i, want := range append([]api.RequestID{late.ID}, flood...) {
			if work := s.Owner.Claim().Work; work.Request != want {
				s.t.Fatalf("claim %d got %q from %s", i+1, work.Text, work.Asker.Name)
			}
		}
	})
}

func TestAFullJobsQueueDelaysNoRequestAndNoBlock(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		began := time.Now()
		worker := s.listen(check.Must(s.Owner.Client.Ticket(s.t.Context(), api.TopicWork)))
		done := s.Asker.Await(s.complete(api.Ask{Text: "Quick"}, "Here").Request, api.Completed)
		pending := check.Must(s.ask(api.Ask{Text: "Again"}))
		check.NoError(s.t, s.block(s.Owner, s.Asker, http.MethodPut))
		if m := <-worker.received; m.Request != done.ID || s.Owner.See(pending.ID).State != api.Cancelled ||
			time.Since(began) > time.Second {
			s.t.Errorf("the worker heard %+v, and all of it took %s of simulated time", m, time.Since(began))
		}
	}, fullJobsQueue)
}

func TestAnAnonymousFloodLocksNoMemberOut(t *testing.T) {
	t.Parallel()
	s := newMeteredTeam(t, relaytest.Providers)
	s.allowsTimes(60, "60 sign-ins or pairings", func() error {
		return s.anonymously("/v1/auth/pairings", api.Pair{Secret: rand.Text()})
	})
	before := s.meter.read().writtenByRoutes
	for range 20 {
		s.refuses("code is wrong", func() error { return s.connect(rand.Text()) })
		for _, path := range []string{relaytest.SlackActions, relaytest.SlackEvents, relaytest.Texts, relaytest.Mail} {
			if status, body := s.Post(path,
				fakeprovider.Webhook{Header: http.Header{}, Body: []byte(`{"Type":"Notification"}`)}); status/100 != 4 {
				t.Fatalf("%s answered %d: %s", path, status, body)
			}
		}
	}
	if wrote := s.meter.read().writtenByRoutes - before; wrote > 0 {
		t.Errorf("unsigned webhooks wrote %d rows", wrote)
	}
	// The flood came from the members' own address, as it would from inside their office.
	check.NoError(t, s.connect(s.pairingCode(s.Owner)))
	asked := check.Must(s.ask(api.Ask{Text: "Still there?"}))
	s.Owner.Text("APPROVE " + relaytest.Code(s.Owner.AwaitMessage(api.ViaSMS, "Still there?")))
	s.Asker.Await(asked.ID, api.Approved)
}

func TestOthersCannotSuspendOrSilenceAnOwnersTexts(t *testing.T) {
	t.Parallel()
	s := newMeteredTeam(t, relaytest.Providers)
	for _, via := range []api.Via{api.ViaSlack, api.ViaEmail} {
		check.NoError(t, s.inBrowser(s.Owner, http.MethodDelete, "/v1/destinations/"+string(via), nil))
	}
	s.allowsTimes(10, "10 tests an hour", func() error {
		return s.inBrowser(s.Asker, http.MethodPost, "/v1/destinations/sms/test", nil)
	})
	for i := range 32 {
		check.Must(s.ask(api.Ask{Text: fmt.Sprint("Noise ", i)}))
	}
	s.Owner.AwaitMessage(api.ViaSMS, "30 messages in an hour")
	for range 10 {
		s.Asker.Text("APPROVE ABCDEF")
		s.Deliver(relaytest.Texts, s.Phone.Reply("+12025550199", "APPROVE ABCDEF"))
	}
	s.Asker.AwaitMessage(api.ViaSMS, "suspended")

	colleague := s.Add("colleague")
	asked := colleague.Ask("owner", "Something real", api.ReadOnly)
	s.Owner.Text("APPROVE " + relaytest.Code(s.Owner.AwaitMessage(api.ViaSMS, "Something real")))
	colleague.Await(asked.ID, api.Approved)
}
