//go:build browser

package pages_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/chromedp/cdproto/emulation"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
)

// hostileAsShown is the text that a page displays for hostile.
var hostileAsShown = strings.ReplaceAll(hostile, "\u202e", "<U+202E>")

const answer = "## Retries\n\nFailed payments are retried in `billing/retry.go`, **three times**:\n\n" +
	"| Attempt | Waits |\n|---|--:|\n| 1 | 1 minute |\n| 2 | 1 hour |\n\n```go\nconst maxAttempts = 3\n```\n\nSee " +
	"[the runbook](https://example.com/runbook)."

func TestAskApproveReplyAndFollowUp(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	team.Owner.Publish("helper", guarded)
	a, o := open(t, team.Relay, team.Asker, "/"), open(t, team.Relay, team.Owner, "/")
	o.see("Nothing needs you")
	o.inspect("inbox-empty")

	a.click("Ask")
	a.fill("What do you need?", "Payments that fail at night are never retried. Find out why, fix it on a branch and "+
		"send me the diff.")
	a.fill("Find a person", "help")
	a.see("@owner/helper", "!@asker")
	a.click("@owner/helper")
	a.click("Action")
	a.inspect("compose")
	a.click("Send the request")
	a.see("Waiting for owner to decide.")

	o.see("Waiting for you", "Payments that fail")
	o.inspect("inbox")
	o.click("Payments that fail")
	o.see("asker asks your agent helper", "/src/billing", "Only asker")
	o.inspect("request-pending")
	o.click("Approve read-only")
	a.see("Approved, and waiting", "owner approved read-only")

	running := team.Owner.Launch(api.RequestID(path.Base(a.path())))
	a.see("owner's agent is working on it.")
	a.inspect("request-running")
	running.Finish(answer)
	a.see("three times", "!**")
	o.see("asker got the reply")
	a.inspect("request-replied")

	a.click("Ask a follow-up")
	a.fill("Your follow-up", "Now fix it.")
	a.click("Action", "Your follow-up")
	until[bool](a, `() => { document.querySelector("textarea[name=text]").focus(); return true }`)
	a.pressControlEnter()
	a.see("Follows up on", "Now fix it.")
	o.visit(a.path())
	o.see("The last turn was read-only.")
	o.click("Approve action")
	a.see("owner approved", "!approved read-only")

	a.confirm("Cancel the request")
	o.see("asker cancelled it.")
	o.confirm("Delete the request")
	o.see("Nothing needs you")
	a.see("owner deleted", "!Now fix it.")
	a.inspect("request-deleted")
	o.visit(a.path())
	o.see("Nothing here")
	o.inspect("problem")
	a.click("Remove it from my inbox")
	a.see("Waiting for me")
	a.visit(o.path())
	a.see("Nothing here")
}

func TestHostileTextStaysTextThroughReviewAndDecline(t *testing.T) {
	t.Parallel()
	r := relaytest.Start(t)
	asker, owner := r.Add("<b>asker</b>"), r.Add(strings.Repeat("W", 60))
	profile := api.Profile{
		Kind: api.KindCommand, Command: []string{hostile, hostile}, Folder: "/" + hostile + strings.Repeat("x", 200),
	}
	check.Must(owner.Client.PutAgent(t.Context(), "helper", api.AgentSpec{
		Description: strings.TrimSuffix(hostile, "\u202e"), Profile: profile,
	}))
	a := open(t, r, asker, "/requests/new?to="+owner.Handle+"/helper")
	a.fill("What do you need?", hostile)
	a.see("Run commands", "!Read-only") // the agent takes only actions
	a.inspect("compose-actions-only")
	a.click("Send the request")
	a.see("to decide", hostileAsShown)

	o := open(t, r, owner, a.path())
	o.click("Let me review")
	o.inspect("hostile-pending")
	o.click("Approve action")
	o.see("You will see the reply before <b>asker</b> does.")
	owner.Launch(api.RequestID(path.Base(a.path()))).Finish("secret " + hostile +
		" ![x](https://example.com/pixel.png) [y](javascript:alert(1))")
	o.see("Share this reply?", "secret")
	a.see("to review the reply", "!secret")

	o.click("Edit the reply")
	o.fill("Your reply", "public "+hostile)
	o.click("Preview the reply")
	o.see("public "+hostileAsShown, "!secret", "!This request changed")
	o.inspect("hostile-review")
	o.click("Withhold it")
	o.fill("A note for", hostile+" no")
	o.click("Withhold the reply")
	a.see("The agent ran, and its reply was withheld", hostileAsShown+" no", "!public", "!eclined", "!Ask again")
	a.inspect("hostile-declined")
	a.visit("/?box=done")
	a.see(hostileAsShown)
	a.inspect("hostile-inbox")
}

func TestAProposalThatChangedCannotBeApprovedFromAnOpenPage(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	request := team.Asker.Ask("owner", "Send me the figures.", api.ReadOnly)
	team.Owner.Draft(request.ID, api.Draft{Text: "The public figures."})
	a, o := open(t, team.Relay, team.Asker, pathOf(request)), open(t, team.Relay, team.Owner, pathOf(request))
	o.click("Withhold it")
	o.fill("A note for", "Half a thought")

	team.Owner.Draft(request.ID, api.Draft{Text: "The private figures."})
	o.see("This request changed", "The public figures.")
	o.click("Share the reply")
	o.inspect("request-changed")
	if state := team.Asker.See(request.ID).State; state != api.Review {
		t.Fatalf("a click on the old page made the request %s", state)
	}

	o.click("Show the new version")
	o.see("The private figures.", "!This request changed")
	if note := o.value("A note for"); note != "Half a thought" {
		t.Errorf("the note became %q", note)
	}
	o.click("Share the reply")
	a.see("The private figures.")
}

func TestADraftSurvivesUpdatesAnOutageAndTheRequestsEnd(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	request := team.Asker.Ask("owner", "Which region?", api.ReadOnly)
	o := open(t, team.Relay, team.Owner, pathOf(request))
	o.click("Write the reply yourself")
	o.fill("Your reply", "We use eu-")

	o.setOffline(true)
	o.see("may be out of date")
	o.setOffline(false)
	o.see("!may be out of date")
	o.do(chromedp.KeyEvent("west-1")) // the focus and the caret stayed too
	if draft := o.value("Your reply"); draft != "We use eu-west-1" {
		t.Errorf("the draft became %q", draft)
	}

	open(t, team.Relay, team.Asker, pathOf(request)).confirm("Cancel the request")
	o.see("asker cancelled it.")
	if draft := o.value("This text was not sent"); draft != "We use eu-west-1" {
		t.Errorf("the rescued draft is %q", draft)
	}
	o.inspect("request-cancelled")
}

func TestTheInboxPagesAndFiltersWhileItUpdates(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	for n := range 35 {
		team.Asker.Ask("owner", fmt.Sprintf("Question number %02d.", n), api.ReadOnly)
	}
	o := open(t, team.Relay, team.Owner, "/")
	o.click("Waiting for me")
	o.see("number 34.", "number 05.", "!number 04.")
	o.click("Older requests")
	o.see("number 04.", "number 00.", "!number 05.")

	o.fill("Search requests", "CAFE")
	o.see("No request matches")
	team.Asker.Ask("owner", "Is the café open?", api.ReadOnly)
	o.see("Is the café open?", "!number")
	if filter := o.value("Search requests"); filter != "CAFE" {
		t.Errorf("the filter became %q", filter)
	}

	team.Owner.Decide(team.Asker.Ask("owner", "Lunch plans\nIs there a cafeteria on the second floor?", api.ReadOnly).ID,
		api.Decline)
	o.see("2 matching requests", "Request: Is there a cafeteria")
	o.click("Filters")
	o.fill("Person", "nobody")
	o.see("Nobody here is called")
	o.fill("Person", "@asker")
	o.see("2 matching requests")
	o.inspect("search")

	// A date is a day where the reader is, which for one of these zones is always another day than in UTC.
	for _, zone := range []string{"Pacific/Kiritimati", "Pacific/Pago_Pago"} {
		check.Must(chromedp.Call(o.ctx, emulation.SetTimezoneOverride,
			emulation.SetTimezoneOverrideParams{TimezoneID: zone}))
		for _, c := range []struct {
			daysAgo int
			want    string
		}{{1, "No request matches"}, {0, "2 matching requests"}} {
			until[bool](o, `daysAgo => {
				for (const field of document.querySelectorAll("[type=date]")) {
					field.value = new Date(Date.now() - daysAgo * 864e5).toLocaleDateString("sv");
					field.dispatchEvent(new Event("input", { bubbles: true }));
				}
				return true;
			}`, c.daysAgo)
			o.see(c.want)
		}
	}
}
