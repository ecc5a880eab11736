//go:build browser

package pages_test

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/client/pair"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/notify"
	"github.com/errand-relay/errand/shared/provider/oidc/fakeoidc"
	"github.com/errand-relay/errand/shared/settings"
	"github.com/errand-relay/errand/shared/text/scrub"
)

func withGoogle(t *testing.T) (*fakeoidc.Server, relaytest.Option) {
	t.Helper()
	google := check.Must(fakeoidc.New())
	t.Cleanup(google.Close)
	c := google.Config("")
	return google, relaytest.Settings(func(w *settings.Workspace) {
		w.Google = settings.Google{
			ClientID: c.ClientID, ClientSecret: scrub.Secret(c.ClientSecret),
			Issuer: c.Issuer, AuthURL: c.AuthURL, TokenURL: c.TokenURL, KeysURL: c.KeysURL,
		}
	})
}

// copied waits for a copyable command or link that contains words, and returns it.
func (b *tab) copied(words string) string {
	b.t.Helper()
	return until[string](b, `words =>
		[...document.querySelectorAll(".copy code")].map(e => e.innerText).find(t => t.includes(words))`, words)
}

var code = regexp.MustCompile(`\b[A-Z0-9]{6,8}\b`)

// codeSentTo waits for the code in the first message to an address.
func codeSentTo(t *testing.T, r *relaytest.Relay, address string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), relaytest.Timeout)
	defer cancel()
	return code.FindString(check.Must(r.Sent.Wait(ctx, func(m notify.Sent) bool { return m.To == address })).Text)
}

func TestAnInvitedNewcomerIsSetUpWithoutTyping(t *testing.T) {
	t.Parallel()
	google, option := withGoogle(t)
	r := relaytest.Start(t, relaytest.Providers, option)
	admin := open(t, r, administrator(t, r), "/admin")
	admin.click("Make a link")
	invitation := admin.copied("invite=")

	n := newTab(t, r)
	google.Next(fakeoidc.Person{Subject: "1", Name: "newcomer", Email: "newcomer@example.com"})
	n.visit("/")
	n.click("Continue with Google")
	n.see("You have no account here yet")
	n.inspect("signin")

	google.Next(fakeoidc.Person{Subject: "1", Name: "newcomer", Email: "newcomer@example.com"})
	n.navigate(invitation)
	n.click("Continue with Google")
	n.see("Where should requests reach you?")
	n.inspect("welcome")
	n.click("Email newcomer@example.com")
	command := strings.Fields(n.copied("--code"))
	n.inspect("connect")
	admin.visit("/admin")
	admin.see("No computer", "!No destination")

	check.Must(pair.Pair(t.Context(), command[2], command[4], nil))
	n.see("Connected.")
	n.inspect("connected")
	n.click("Go to your inbox")
	n.see("Nothing needs you")
	n.visit("/welcome")
	n.see("Nothing needs you")
}

func TestALinkOpenedWhileSignedOutComesBackAfterAPhoneSignIn(t *testing.T) {
	t.Parallel()
	const number, page = "+12025550199", "/requests/new?to=owner%2Fhelper"
	team := relaytest.NewTeam(t, relaytest.Providers, relaytest.Settings(func(w *settings.Workspace) {
		w.OpenSignUp = true
	}))
	n, o := newTab(t, team.Relay), open(t, team.Relay, team.Owner, "/")
	n.visit(page)
	n.fill("Phone number", hostile)
	n.click("Text me a code")
	n.see("That is not a whole phone number")
	n.fill("Phone number", "+1 (202) 555-0199")
	n.click("Text me a code")
	n.see("If " + number)
	n.fill("Code", codeSentTo(t, team.Relay, number))
	n.click("Sign in")
	n.see("You are new here")
	n.inspect("signin-code")
	n.fill("Your name", "<i>newcomer</i>")
	n.click("Sign in")
	n.see("New request")
	if path := n.path(); path != page {
		t.Errorf("signing in led to %s", path)
	}
	n.fill("What do you need?", "Hello?")
	n.click("Send the request")
	o.see("From <i>newcomer</i>")
}

func TestAComputerIsConfirmedAndLaterDisconnected(t *testing.T) {
	t.Parallel()
	r := relaytest.Start(t)
	owner, computer := r.Add("owner"), relaytest.SignIn(t, r.SignInURL(r.Add("stranger").ID, "/")).Client
	asks := api.Pair{Secret: strings.Repeat("A2", 26), Device: api.Device{Name: "<b>laptop</b>", OS: "linux"}}
	asks.Code = post[api.PairingCode](t, computer, "/v1/auth/pairings", asks).Code

	o := open(t, r, owner, "/pair")
	o.fill("The code", hostile)
	o.click("Continue")
	o.see("That code is wrong")
	o.inspect("pair-code")
	o.fill("The code", " "+strings.ToLower(asks.Code))
	o.click("Continue")
	o.see(asks.Code, "<b>laptop</b>")
	o.inspect("pair")
	o.click("Connect it")
	o.click("See your computers")
	if paired := post[api.Paired](t, computer, "/v1/auth/connections", asks); paired.Person.ID != owner.ID {
		t.Fatalf("the computer got %+v", paired)
	}
	o.see("<b>laptop</b>")
	o.confirm("Disconnect", "<b>laptop</b>")
	o.see("!laptop")
}

func TestDestinationsAreChangedTestedAndTurnedOff(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t, relaytest.Providers)
	o := open(t, team.Relay, team.Owner, "/settings")
	o.click("Use another email address")
	o.fill("Email address", " Desk@Example.com ")
	o.click("Send a code", "Email address")
	o.fill("The code sent to", codeSentTo(t, team.Relay, "desk@example.com"))
	o.inspect("destinations")
	o.click("Verify")
	o.see("desk@example.com", "!owner@example.com", "!The code sent to")

	o.click("Send a test", team.Owner.Phone)
	o.see("A test is on its way.")
	team.Owner.AwaitMessage(api.ViaSMS, "test")
	o.click("Turn off", team.Owner.Phone)
	o.see("Nothing is sent here.")
	o.confirm("Remove", "Slack")
	o.see("Link Slack")

	a := open(t, team.Relay, team.Asker, "/requests/new?to=owner/helper")
	a.fill("What do you need?", "Anyone there?")
	a.click("Send the request")
	a.see("to decide")
	team.Drain()
	if texts := team.Owner.Received(api.ViaSMS); len(texts) != 1 {
		t.Errorf("a phone that was turned off got %v", texts)
	}
}

func TestBlockingAndEndingSessionsTakeHoldInOpenPages(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	a := open(t, team.Relay, team.Asker, pathOf(team.Asker.Ask("owner", "Again?", api.ReadOnly)))
	o := open(t, team.Relay, team.Owner, "/people")
	o.click("Invite a teammate")
	o.inspect("people")
	o.confirm("Block", "@asker")
	o.see("Blocked")
	a.see("cannot take this request")

	o.visit("/settings/account")
	o.inspect("account")
	o.click("Unblock")
	o.see("Nobody. You can block")
	o.click("End the session")
	o.see("!End the session")
	if _, err := team.Owner.Browser.Me(t.Context()); api.CodeOf(err) != api.CodeUnauthenticated {
		t.Errorf("the ended session got %v", err)
	}
	o.click("Sign out")
	o.see("Sign in to Errand")

	list := client.Call{Method: http.MethodGet, Path: "/v1/auth/sessions"}
	sessions := check.Must(client.Fetch[api.Page[api.Credential]](t.Context(), team.Asker.Browser.Client, list))
	for _, session := range sessions.Items {
		if !session.Current {
			end := client.Call{Method: http.MethodDelete, Path: "/v1/auth/sessions/" + session.ID}
			check.NoError(t, team.Asker.Browser.Do(t.Context(), end, nil))
		}
	}
	a.see("You are signed out.")
}

func TestAnAdministratorPausesRemovesAndReinstates(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t, relaytest.Providers)
	admin := open(t, team.Relay, administrator(t, team.Relay), "/admin/controls")
	a := open(t, team.Relay, team.Asker, "/requests/new?to=owner/helper")
	admin.click("Pause all work")
	admin.see("has paused this workspace")
	a.fill("What do you need?", "Now?")
	a.click("Send the request")
	a.see("takes no new requests")
	admin.fill("Unfinished requests", hostile)
	admin.click("Save", "Unfinished requests")
	admin.see("must be a whole number")
	admin.inspect("controls")
	admin.fill("Unfinished requests", "7")
	admin.click("Save", "Unfinished requests")
	admin.see("Saved.")
	admin.click("Pause all work")
	admin.see("!has paused this workspace")
	a.click("Send the request")
	a.see("to decide")

	admin.click("Storage")
	admin.see("1 open request")
	admin.inspect("usage")
	admin.click("Health")
	admin.see("Installed in")
	admin.inspect("health")
	admin.click("Members")
	admin.confirm("Make an admin", "@owner")
	admin.see("Remove as admin")
	admin.confirm("Remove", "@asker")
	a.see("You are signed out.")
	admin.see("Removed")
	admin.inspect("members")
	admin.click("Reinstate")
	admin.see("!Removed")
}
