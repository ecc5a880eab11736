//go:build browser

package pages_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/errand-relay/errand/cli/agent/agenttest"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/worker"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/settings"
)

// realAgent gives a person a worker with a real agent, which can be started from the web.
func realAgent(
	t *testing.T, p *relaytest.Person, program agenttest.Program, steps ...agenttest.Step,
) (rig *agenttest.Installation, folder string) {
	rig, folder = agenttest.New(t, program, steps...), filepath.Join(t.TempDir(), "project")
	check.NoError(t, os.Mkdir(folder, 0o700))
	a := home.Agent{Name: string(program), Kind: program.Kind(), Command: []string{rig.Path}, Folder: folder}
	check.Must(worker.AddAgent(t.Context(), p.Home, worker.NewAgent{Agent: a, Shell: rig.Env}))
	check.Must(worker.SetLive(t.Context(), p.Home, "", func(c *home.Connection) { c.LiveWeb = true }))
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := worker.Run(ctx, worker.Config{Home: p.Home, Env: rig.Env}); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() { stop(); running.Wait() })
	return rig, folder
}

func TestClaudeCodeIsWatchedAnsweredSteeredReplayedAndHandedOff(t *testing.T) {
	t.Parallel()
	r := relaytest.Start(t)
	owner, next := r.Add("owner"), r.Add("next")
	claude, folder := realAgent(t, owner, agenttest.Claude,
		agenttest.Shell("echo ada@example.com | tee made.txt"), agenttest.Say("The file is made."),
		agenttest.Say("Tests come next."))
	codex, _ := realAgent(t, next, agenttest.Codex, agenttest.Say("I will write the tests."))

	o := open(t, r, owner, "/live")
	o.click("Start claude")
	o.fill("Tell the agent", "Make the file.")
	o.click("Send")
	o.see("claude wants to use Bash")
	if _, err := os.Stat(filepath.Join(folder, "made.txt")); err == nil {
		t.Fatal("the command ran before it was allowed")
	}
	o.fill("Tell the agent", "Use tabs throughout.")
	o.click("Send")
	o.see("owner @owner\nUse tabs throughout.")
	o.inspect("live-prompt")
	o.click("Allow once")
	o.see("Allowed once (owner)", "Result\nada@example.com", "The file is made.")
	turns := claude.Model.Turns()
	if len(turns) != 2 || !turns[1].Contains("Use tabs throughout.") || !turns[1].Contains("Comment from owner") {
		t.Errorf("the comment did not join the turn that was under way, of %d", len(turns))
	}
	o.fill("Tell the agent", "What is left?")
	o.click("Send")
	o.see("Tests come next.")
	o.confirm("End the session")
	o.see("Its owner ended the session.", "!Tell the agent")

	o.click("Replay")
	o.see("Make the file.", "Result\nada@example.com", "Tests come next.", "Its owner ended the session.")
	session := strings.Split(o.path(), "?")[0]
	o.click("Hand off")
	o.see("Pass it on")
	o.inspect("live-handoff")
	n := open(t, r, next, o.path())
	n.see("Nothing here")

	o.visit(session)
	o.click("Invite someone")
	o.fill("Who", "@next")
	o.click("As a viewer")
	o.see("next viewer")
	n.visit(n.path())
	n.click("Continue with codex")
	n.see("The session that it continues", "I will write the tests.")
	if !codex.Model.Saw("Tests come next.") || !codex.Model.Saw("echo [email]") || codex.Model.Saw("ada@example.com") {
		t.Error("the next agent was not given the masked digest")
	}
}

func TestViewerJoinsLateSeesOnlyInertMaskedTextAndIsCutOff(t *testing.T) {
	t.Parallel()
	r := relaytest.Start(t, relaytest.Settings(func(w *settings.Workspace) { w.OpenLive = true }))
	owner, guest := r.Add("owner"), r.Add("guest")
	s := owner.Stream(api.OpenLive{Title: "Deploy from /home/ada/app", Commenters: []string{"guest"}})
	s.Emit(api.LiveEvent{Type: api.EventPrompt, Text: "The very first words"})
	for range 250 {
		s.Emit(api.LiveEvent{Type: api.EventTerminal, Text: "\x1b[32m50%\r"})
	}
	s.Emit(api.LiveEvent{Type: api.EventReply, Text: hostile})
	owner.AwaitEvent(s.ID, 0, api.EventReply)

	g, o := open(t, r, guest, "/live"), open(t, r, owner, "/live/"+string(s.ID))
	g.inspect("live-list")
	g.click("Deploy from ~/app")
	g.see(hostileAsShown, "!The very first words", "The program asks for any permission itself")
	g.click("Earlier events")
	g.see("The very first words")
	o.see("guest @guest")
	s.Emit(api.LiveEvent{Type: api.EventDiff, Name: "/home/ada/app/main.go", Text: "@@\n-old\n+new\n"})
	g.see("Change to ~/app/main.go", "!/home/ada")
	g.inspect("live-guest")

	o.click("Remove", "commenter")
	g.see("Nothing here", "!main.go")
	o.click("Change who can see it")
	o.confirm("Open to anyone")
	o.see("without signing in. If you share it")
	stranger := newTab(t, r)
	stranger.visit("/live/" + string(s.ID))
	s.Emit(api.LiveEvent{Type: api.EventReply, Text: "Written to ada@example.com"})
	stranger.see("Written to [email]", "!Your comment", "!Hand off")
	preview := until[string](stranger, `() => document.querySelector("meta[property='og:title']").content`)
	if preview != "Deploy from ~/app" {
		t.Errorf("a link preview says %q", preview)
	}
}

func TestOnlyTheOwnerIsOfferedARunToWatch(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	team.Owner.Publish("helper", guarded)
	request := team.Asker.Ask("owner", "Release it.", api.Action)
	team.Owner.Decide(request.ID, api.Approve)
	running := team.Owner.Launch(request.ID)
	wantText(t, read(t, team.Relay, team.Asker, pathOf(request)), "!Watch it work")
	o := open(t, team.Relay, team.Owner, pathOf(request))
	o.click("Watch it work")
	o.see("Waiting for its computer.", "Its request")
	sendPrompt(t, team.Owner, running, "npm publish")
	o.visit(o.path())
	o.click("Allow once")
	o.see("!npm publish")
}
