package notify_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-relay/errand/infra"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/cloud/embedded"
	"github.com/errand-relay/errand/shared/notify/destination"
	"github.com/errand-relay/errand/shared/notify/notifytest"
	"github.com/errand-relay/errand/shared/provider/fakeprovider"
	"github.com/errand-relay/errand/shared/provider/slack/fakeslack"
	"github.com/errand-relay/errand/shared/settings"
	"github.com/errand-relay/errand/shared/store"
)

// mailBy replaces the mail port, so that send decides the outcome of each email.
func mailBy(send func(ctx context.Context) error) relaytest.Option {
	return relaytest.Wrap(func(_ string, p cloud.Ports) cloud.Ports {
		p.Mail = embedded.MailFunc(func(ctx context.Context, _, _ string, _ []byte) error { return send(ctx) })
		return p
	})
}

func TestThrottledSendsAreRetriedAndArriveOnce(t *testing.T) {
	var refused atomic.Bool
	team := notifytest.NewTeam(t, mailBy(func(context.Context) error {
		if refused.Swap(true) {
			return nil
		}
		return cloud.ErrMailRefused
	}))
	team.Phone.Fail(fakeprovider.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Second})
	team.Slack.Fail("chat.postMessage", fakeprovider.Fault{Code: "ratelimited"})
	a := team.AskAndNotify("Tidy up", api.Action)
	for _, kind := range notifytest.Kinds {
		team.WantCount(kind.Via, "Tidy up", 1)
	}
	team.Slack.Fail("chat.update", fakeprovider.Fault{Status: http.StatusBadGateway})
	team.Owner.Text("decline " + a.Code)
	team.WantButtons(team.Card(a.ID))
	if len(team.Destinations().Failures) > 0 {
		t.Errorf("the owner sees %+v", team.Destinations())
	}
}

func TestSendThatMayHaveArrivedIsNotRepeatedAndStillWorks(t *testing.T) {
	var mails atomic.Int64
	team := notifytest.NewTeam(t, mailBy(func(context.Context) error {
		mails.Add(1)
		return context.DeadlineExceeded
	}))
	team.Phone.Fail(fakeprovider.Fault{Lost: true})
	team.Slack.Fail("chat.postMessage", fakeprovider.Fault{Lost: true})
	id := team.Asker.Ask("owner", "Tidy up", api.Action).ID
	failures := team.Destinations().Failures
	cards := team.Slack.Messages(fakeslack.DM(team.Owner.SlackUser))
	if len(failures) != 2 || len(team.Phone.Sent.All()) != 1 || len(cards) != 1 || mails.Load() != 1 {
		t.Fatalf("after %d emails the owner sees %+v", mails.Load(), failures)
	}
	for _, f := range failures {
		if !f.Unknown || f.Request != id {
			t.Errorf("the owner sees %+v", f)
		}
	}
	team.Owner.Click(team.Card(id), "Decline")
	team.WantButtons(team.Card(id))
}

func TestFailedDeliveryIsVisibleToOwnerAskerAndOperatorUntilATestArrives(t *testing.T) {
	team := notifytest.NewTeam(t)
	team.ChangeDestination(http.MethodPost, "/email/disable", nil)
	team.Phone.Fail(fakeprovider.Fault{Status: http.StatusPaymentRequired, Code: "INSUFFICIENT_BALANCE"})
	team.Slack.Fail("chat.postMessage", fakeprovider.Fault{Code: "channel_not_found"})
	id := team.Asker.Ask("owner", "Tidy up", api.Action).ID
	team.WantDestination(api.ViaSMS, api.DestinationFailing)
	team.WantDestination(api.ViaSlack, api.DestinationFailing)
	if status := team.Asker.See(id).Status; !strings.Contains(status, "no working destination") {
		t.Errorf("the asker sees %q", status)
	}
	health, err := team.Services().Destinations.Health(t.Context(), account.Operator)
	if err != nil || health.Items[0].Cause != "channel_not_found" ||
		health.Items[1].Cause != "INSUFFICIENT_BALANCE" || health.Items[2].Failures != 0 {
		t.Errorf("the operator sees %+v, %v", health, err)
	}
	_, err = notifytest.CallDestinations[api.Page[api.ProviderHealth]](team, team.Owner.Browser.Client,
		http.MethodGet, "/health", nil)
	if api.CodeOf(err) != api.CodeForbidden {
		t.Errorf("a member asking for the providers' health: %v", err)
	}

	team.ChangeDestination(http.MethodPost, "/sms/test", nil)
	team.WantDestination(api.ViaSMS, api.DestinationOn)
	if status := team.Asker.See(id).Status; status != "Waiting for owner to decide." {
		t.Errorf("the asker sees %q", status)
	}
}

func TestUrgentNoticeOvertakesAStalledQueueAndWhatWaitedIsCheckedAgain(t *testing.T) {
	release := make(chan struct{})
	team := notifytest.NewTeam(t, relaytest.Wrap(func(function string, p cloud.Ports) cloud.Ports {
		if function == "providers" {
			p.Table = stalledTable{p.Table, release}
		}
		return p
	}))
	id := team.Asker.Ask("owner", "Confidential", api.Action).ID
	team.Commit(func(tx *store.Tx) {
		urgent := destination.Notice{Reason: destination.ReasonInform, Line: "At once", Urgent: true}
		team.Services().Destinations.Notify(tx, team.Owner.ID, urgent)
	})
	team.Owner.AwaitMessage(api.ViaEmail, "At once")

	_, err := team.Asker.Client.Cancel(t.Context(), id)
	check.NoError(team.T, err)
	close(release)
	team.WantCount(api.ViaEmail, "Confidential", 0)
}

func TestProviderThatHangsDelaysNoOther(t *testing.T) {
	const emails = 2 * infra.Consumers
	var hanging atomic.Int64
	release := make(chan struct{})
	defer close(release)
	team := notifytest.NewTeam(t, mailBy(func(context.Context) error {
		hanging.Add(1)
		<-release
		return nil
	}))
	// Each email hangs before the next is queued, so each occupies a consumer of its own.
	for n := range int64(emails) {
		team.Commit(func(tx *store.Tx) {
			to := destination.Peek(tx, team.Owner.ID, api.ViaEmail)
			team.Services().Destinations.NotifyAt(tx, to, destination.Notice{Reason: destination.ReasonInform, Line: "News"})
		})
		check.Eventually(t, "another email hangs", func() bool { return hanging.Load() > n })
	}
	team.Asker.Ask("owner", "Still on time", api.Action)
	team.Owner.AwaitMessage(api.ViaSMS, "Still on time")
	team.Owner.AwaitCard("Still on time")
}

// stalledTable holds up every read until release is closed.
type stalledTable struct {
	cloud.Table
	release chan struct{}
}

func (s stalledTable) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	select {
	case <-s.release:
	case <-ctx.Done():
	}
	return s.Table.GetMany(ctx, keys, c)
}

func TestOwnerIsRemindedOnceAndOnlyWhileUndecided(t *testing.T) {
	remindSoon := relaytest.Settings(func(w *settings.Workspace) { w.Limits.RemindAfter = 2 * time.Second })
	team := notifytest.NewTeam(t, remindSoon)
	team.Owner.Decide(team.Asker.Ask("owner", "Decided", api.ReadOnly).ID, api.Decline)
	id := team.Asker.Ask("owner", "Forgotten", api.ReadOnly).ID
	reminder := team.Owner.AwaitMessage(api.ViaSMS, "Reminder", string(id))
	team.WantCount(api.ViaSMS, "Reminder", 1)
	team.WantCount(api.ViaSlack, "Reminder", 1)
	team.Owner.Text("approve " + relaytest.Code(reminder))
	team.WantRequest(id, api.Approved, api.ReadOnly)
}

func TestAskerIsToldHowItEndedAndByTextOnlyIfNothingElseWorks(t *testing.T) {
	team := notifytest.NewTeam(t)
	decline := func() string {
		id := team.Asker.Ask("owner", "Drop the table", api.Action).ID
		return string(team.Owner.DecideWith(id, api.Decision{Decision: api.Decline, Note: "Not on a Friday"}).ID)
	}
	id := decline()
	team.Asker.AwaitMessage(api.ViaSlack, id, "Not on a Friday")
	team.Asker.AwaitMessage(api.ViaEmail, id, "Not on a Friday")
	for _, via := range []string{"/slack", "/email"} {
		_, err := notifytest.CallDestinations[api.Destination](team, team.Asker.Browser.Client, http.MethodDelete, via, nil)
		check.NoError(team.T, err)
	}
	team.Asker.AwaitMessage(api.ViaSMS, decline(), "Not on a Friday")
	team.Drain()
	if len(team.Asker.Received(api.ViaSMS)) != 1 {
		t.Errorf("the asker's texts are %+v", team.Asker.Received(api.ViaSMS))
	}
}

func TestWebhooksAreAcknowledgedBeforeAnyProviderIsCalled(t *testing.T) {
	team := notifytest.NewTeam(t)
	var all []notifytest.Messages
	for range notifytest.Kinds {
		all = append(all, team.AskAndNotify("Tidy up", api.Action))
	}
	release := make(chan struct{})
	defer close(release)
	team.Restart(relaytest.Wrap(func(function string, p cloud.Ports) cloud.Ports {
		if function == "providers" || function == "jobs" {
			p.Table = stalledTable{p.Table, release}
		}
		return p
	}))
	calls := func() int { return len(team.Slack.Calls.All()) + len(team.Phone.Sent.All()) + len(team.Sent.All()) }
	before := calls()
	for i, kind := range notifytest.Kinds {
		kind.Answer(team, all[i], "Approve")
		team.WantRequest(all[i].ID, api.Approved, api.Action)
	}
	if calls() != before {
		t.Errorf("the webhooks made %d calls", calls()-before)
	}
}

func TestNoteOnDecliningByTextOrEmailReachesTheAsker(t *testing.T) {
	team := notifytest.NewTeam(t)
	texted, mailed := team.AskAndNotify("First", api.Action), team.AskAndNotify("Second", api.Action)
	team.Owner.Text("Decline " + texted.Code + ": Ask Sam.")
	team.Owner.Mail(mailed.Email.ReplyTo, "decline: Not this week\r\nMy signature")
	for id, note := range map[api.RequestID]string{texted.ID: "Ask Sam.", mailed.ID: "Not this week"} {
		if got := team.Asker.See(id); got.State != api.Declined || got.Note != note {
			t.Errorf("the request is %s with the note %q, want %q", got.State, got.Note, note)
		}
	}
	team.Owner.AwaitMessage(api.ViaEmail, "Your note: Not this week")
}

func TestMessageThatCanShareAResultSaysWhyItWasHeld(t *testing.T) {
	team := notifytest.NewTeam(t)
	a := team.AskAndNotify("Send the config", api.Action)
	team.Owner.Click(a.Card, "Approve")
	const why = "there seems to be a secret in config.txt"
	team.Owner.Launch(a.ID).FinishWith(api.Result{Reply: "Here.", Review: true, Detail: why})
	team.Owner.AwaitCard("Share", why)
	team.Owner.AwaitMessage(api.ViaEmail, "APPROVE to share it", why)
}
