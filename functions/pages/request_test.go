package pages_test

import (
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/store"
)

var decisionButton = regexp.MustCompile(`name="decision" value="(\w+)"`)

func TestOnlyDecisionsThatCanSucceedAreOffered(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	team.Owner.Publish("script", api.Profile{Kind: api.KindCommand, Command: []string{"/bin/cat"}, Folder: "/src"})
	team.Add("agentless")
	drafted, declined := team.Asker.Ask("owner", "one", api.Action), team.Asker.Ask("owner", "two", api.Action)
	team.Owner.Draft(drafted.ID, api.Draft{Text: "By hand."})
	team.Owner.Decide(declined.ID, api.Decline)

	for name, c := range map[string]struct {
		viewer  *relaytest.Person
		request api.Request
		want    []string
	}{
		"an action": {
			team.Owner, team.Asker.Ask("owner", "x", api.Action), []string{"approve", "read_only", "decline"},
		},
		"a question": {
			team.Owner, team.Asker.Ask("owner", "x", api.ReadOnly), []string{"read_only", "decline"},
		},
		"an agent that cannot only read": {
			team.Owner, team.Asker.Ask("owner/script", "x", api.Action), []string{"approve", "decline"},
		},
		"no agent":          {team.Asker, team.Owner.Ask("asker", "x", api.Action), []string{"decline"}},
		"a reply in review": {team.Owner, drafted, []string{"approve", "decline"}},
		"a decided request": {team.Owner, declined, nil},
		"the asker":         {team.Asker, team.Asker.Ask("owner", "x", api.Action), nil},
	} {
		var offered []string
		for _, button := range decisionButton.FindAllStringSubmatch(read(t, team.Relay, c.viewer, pathOf(c.request)), -1) {
			offered = append(offered, button[1])
		}
		if !slices.Equal(offered, c.want) {
			t.Errorf("%s: offered %v, want %v", name, offered, c.want)
		}
	}
}

func TestEachPartySeesOnlyItsOwnPartOfARequest(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	request := team.Asker.Ask("owner", "Where is the retry logic?", api.Action)
	wantText(t, read(t, team.Relay, team.Owner, pathOf(request)), "@asker", "Where is the retry logic?", "/src/project",
		"can run commands", "Only <bdi>asker")

	team.Owner.DecideWith(request.ID, api.Decision{Decision: api.Approve, Review: true})
	team.Owner.Launch(request.ID).Finish("It is in pay.go.")
	wantText(t, read(t, team.Relay, team.Owner, pathOf(request)), "It is in pay.go.", "Not shared")
	wantText(t, read(t, team.Relay, team.Asker, pathOf(request)), "Waiting for owner to review", "!pay.go",
		"!/src/project", "!/usr/bin/claude")

	status, _, page := get(t, team.Add("outsider").Browser.HTTP, team.URL+pathOf(request))
	wantText(t, page, "Nothing here", "!retry logic")
	if status != http.StatusNotFound {
		t.Errorf("an outsider got status %d", status)
	}
}

func TestFailedAndUncertainRequestsSayWhatToDoNext(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	for outcome, advice := range map[api.Outcome]string{
		api.OutcomeFailed: "you can ask again", api.OutcomeUnknown: "Check with owner before you ask again",
	} {
		request := team.Asker.Ask("owner", "Migrate the table.", api.Action)
		team.Owner.Decide(request.ID, api.Approve)
		team.Owner.Launch(request.ID).FinishWith(api.Result{Outcome: outcome})
		again := "/requests/new?again=" + string(request.ID)
		wantText(t, read(t, team.Relay, team.Asker, pathOf(request)), advice, again)
		wantText(t, read(t, team.Relay, team.Owner, pathOf(request)), "errand logs")
		wantText(t, read(t, team.Relay, team.Asker, again), "Migrate the table.", `value="@owner/helper" checked`,
			`value="action" checked`)
	}
}

func TestACopyOfAnOfferIsNotAddressedToAnotherRepositoryOfTheSameName(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	publish := func(repository string) {
		spec := api.AgentSpec{Profile: relaytest.Profile, Repository: repository}
		check.Must(team.Owner.Client.PutAgent(t.Context(), relaytest.AgentName, spec))
	}
	publish("api")
	again := "/requests/new?again=" + string(team.Asker.Ask("repo:api", "Does it build?", api.ReadOnly).ID)
	wantText(t, read(t, team.Relay, team.Asker, again), `value="repo:api" checked`)
	publish("other/api")
	wantText(t, read(t, team.Relay, team.Asker, again), "Does it build?", `!value="repo:api" checked`)
}

func TestFetchingAReplyPageChangesNothing(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	request := team.Asker.Ask("owner", "x", api.ReadOnly)
	team.Owner.Decide(request.ID, api.Approve)
	team.Owner.Launch(request.ID).Finish("y")
	read(t, team.Relay, team.Asker, pathOf(request))
	if received := team.Asker.See(request.ID).Received; !received.IsZero() {
		t.Errorf("a link preview collected the reply at %v", received)
	}
}

func TestTheAskerLearnsNothingOfTheOwnersGuardrails(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	team.Owner.Publish("helper", guarded)
	request := team.Asker.Ask("owner", "Release it.", api.Action)
	team.Owner.DecideWith(request.ID, api.Decision{Decision: api.Approve, DontAsk: true})
	wantText(t, read(t, team.Relay, team.Owner, pathOf(request)), "without prompts")
	wantText(t, read(t, team.Relay, team.Asker, pathOf(request)), "owner approved", "!without prompts", "!risky")
}

func TestControlsTakeAwayTheChoicesThatTheyForbid(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	team.Owner.Publish("helper", guarded)
	request := team.Asker.Ask("owner", "Release it.", api.Action)
	wantText(t, read(t, team.Relay, team.Owner, pathOf(request)), "Approve action", `name="dont_ask"`, `name="review"`)
	check.Must(team.Services().Members.Configure(t.Context(), account.Operator, map[string]string{
		"controls.forbid_actions": "true", "controls.require_review": "true", "controls.forbid_standing": "true",
	}))
	wantText(t, read(t, team.Relay, team.Owner, pathOf(request)), "Approve read-only", "!Approve action",
		`!name="dont_ask"`, `!name="review"`)
	wantText(t, read(t, team.Relay, team.Asker, "/requests/new"), `!value="action"`)
	wantText(t, read(t, team.Relay, team.Owner, "/settings/agents"), "!/v1/standing")
}

func TestReviewShowsWhatMarkdownWouldHideWithoutOpeningAFold(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	request := team.Asker.Ask("owner", "x", api.ReadOnly)
	team.Owner.Draft(request.ID, api.Draft{
		Text: "See [this](https://example.com/in-a-link).\n\n[unused]: in-a-definition",
	})
	_, reply, _ := strings.Cut(read(t, team.Relay, team.Owner, pathOf(request)), `id="reply"`)
	unfolded, _, _ := strings.Cut(reply, "<details")
	wantText(t, unfolded, "(https://example.com/in-a-link)", "in-a-definition")
}

func TestTextComesBackFromAFieldAsItWasWritten(t *testing.T) {
	t.Parallel()
	const written = "1\ufe0f\u20e3 می\u200cخواهم </textarea> &zwj; 'a'"
	team := relaytest.NewTeam(t)
	request := team.Asker.Ask("owner", written+"\u202e", api.ReadOnly)
	team.Owner.Draft(request.ID, api.Draft{Text: written + "\u202e"})
	field := regexp.MustCompile(`(?s)<textarea name="text".*?>\n(.*?)</textarea>`)
	for _, page := range []string{
		read(t, team.Relay, team.Owner, pathOf(request)),
		read(t, team.Relay, team.Asker, "/requests/new?again="+string(request.ID)),
	} {
		if got := html.UnescapeString(field.FindStringSubmatch(page)[1]); got != written+"<U+202E>" {
			t.Errorf("the field holds %q", got)
		}
	}
}

func TestAskingAgainSaysThatEarlierTurnsAreLeftBehind(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	first := team.Asker.Ask("owner", "x", api.ReadOnly)
	team.Owner.Decide(first.ID, api.Approve)
	team.Owner.Launch(first.ID).Finish("y")
	second := check.Must(team.Asker.Client.Ask(t.Context(), api.Ask{ReplyTo: first.ID, Text: "z"}, ""))
	wantText(t, read(t, team.Relay, team.Asker, "/requests/new?again="+string(second.ID)),
		"That was a follow-up", pathOf(first))
	wantText(t, read(t, team.Relay, team.Asker, "/requests/new?again="+string(first.ID)),
		"!That was a follow-up", "!carried over")
}

func TestARequestToYourselfIsListedOnce(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	team.Owner.Ask("me", "Note to self", api.ReadOnly)
	if n := strings.Count(read(t, team.Relay, team.Owner, "/"), "Note to self"); n != 1 {
		t.Errorf("it is listed %d times", n)
	}
}

func TestAPageSaysWhoCancelledAndLinksToTheReplay(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	run := team.Running("Migrate it.", api.Action)
	session := post[api.Live](t, team.Owner.Browser.Client, "/v1/live", api.StartLive{Request: run.ID})
	check.Must(team.Asker.Client.Cancel(t.Context(), run.ID))
	run.FinishWith(api.Result{Outcome: api.OutcomeStopped})
	page := "/requests/" + string(run.ID)
	wantText(t, read(t, team.Relay, team.Owner, page), "<li>asker cancelled it", "Replay the run", string(session.ID))
	wantText(t, read(t, team.Relay, team.Asker, page), "!Replay the run")
}

func TestAnOfflineComputerIsLastSeenInTheReadersOwnTime(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	team.Owner.Claim()
	team.Commit(func(tx *store.Tx) {
		computer := account.CredentialRef{Account: team.Owner.ID, Credential: account.CredentialID(team.Owner.Connection.ID)}
		account.WorkerDisconnected(tx, computer, "")
	})
	page := read(t, team.Relay, team.Asker, "/requests/"+string(team.Approved("x", api.Action)))
	wantText(t, page, "which is offline.", "It was last seen <time datetime=")
}
