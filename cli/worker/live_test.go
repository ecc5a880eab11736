//go:build unix

package worker_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/worker"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/shared/api"
)

func (team *workerTeam) setLive(change func(*home.Connection)) {
	team.T.Helper()
	_, err := worker.SetLive(team.T.Context(), team.Owner.Home, "", change)
	check.NoError(team.T, err)
}

func (team *workerTeam) startLive(start api.StartLive) api.LiveID {
	team.T.Helper()
	l, err := team.Owner.Browser.StartLive(team.T.Context(), start)
	check.NoError(team.T, err)
	return l.ID
}

func (team *workerTeam) comment(id api.LiveID, text string) api.LiveEvent {
	team.T.Helper()
	e, err := team.Owner.Browser.Comment(team.T.Context(), id, text)
	check.NoError(team.T, err)
	return e
}

func TestRunIsNotStreamedUnlessItsOwnerTurnsThatOn(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	stop := team.startWorker()
	quiet := team.approvedAction("echo quiet")
	team.expectReply(quiet, "quiet\n")
	team.setLive(func(c *home.Connection) { c.LiveRuns = true })
	loud := team.approvedAction("echo loud")
	team.expectReply(loud, "loud\n")
	check.Eventually(t, "the session opens, which the reply does not wait for", func() bool {
		_, err := team.Owner.Client.Live(t.Context(), api.LiveOfRequest(loud))
		return err == nil
	})
	team.Owner.AwaitEvent(api.LiveOfRequest(loud), 0, api.EventEnd)
	stop()

	events := team.Owner.Replay(api.LiveOfRequest(loud))
	if events[0].Text != "echo loud" || events[len(events)-2].Text != "loud\n" {
		t.Errorf("the run's session has %+v", events)
	}
	_, unasked := team.Owner.Client.Live(t.Context(), api.LiveOfRequest(quiet))
	_, unshared := team.Asker.Client.Live(t.Context(), api.LiveOfRequest(loud))
	if api.CodeOf(unasked) != api.CodeNotFound || api.CodeOf(unshared) != api.CodeNotFound {
		t.Errorf("the first run's session: %v; the second's, for the asker: %v", unasked, unshared)
	}
	if left, _ := os.ReadDir(filepath.Join(team.Owner.Home.StateDir(team.Owner.Connection.Name), "live")); len(left) > 0 {
		t.Errorf("left on disk: %v", left)
	}
}

func TestOwnerOpensARunLateSeesItFromTheStartAndSteersIt(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	working := make(chan agent.Run)
	team.config.UseAdapter(adapterFunc(func(ctx context.Context, run agent.Run) (agent.Reply, error) {
		run.Host.EmitAgentEvent(agent.Event{Type: agent.EventText, Text: "before anyone looked"})
		working <- run
		for ctx.Err() == nil {
			if said := run.PendingSteering(ctx); said != "" {
				return agent.Reply{Text: said + run.Steer(ctx, true)}, nil
			}
			<-time.After(time.Millisecond)
		}
		return agent.Reply{}, ctx.Err()
	}))
	team.startWorker()
	request := team.approvedAction("work")
	receive(t, working)
	id := team.startLive(api.StartLive{Request: request})
	if e := team.Owner.AwaitEvent(id, 0, api.EventReply); e.Text != "before anyone looked" {
		t.Errorf("got %+v", e)
	}
	team.comment(id, "be brief\rand kind")
	got := team.Asker.Await(request, api.Completed).Reply
	if strings.Count(got, "Comment from owner (@owner)") != 1 || !strings.Contains(got, "> be brief\n> and kind") {
		t.Errorf("the agent was told %q", got)
	}
}

func TestWebSessionRunsTheRegisteredAgentOnlyWhereItIsAllowed(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	folder := team.addAgent(home.Agent{Name: "chat", Kind: api.KindACP, Command: []string{"sh"}})
	launched, stopped := make(chan agent.Run, 2), make(chan struct{})
	team.config.UseAdapter(adapterFunc(func(ctx context.Context, run agent.Run) (agent.Reply, error) {
		launched <- run
		defer close(stopped)
		return run.Converse(ctx, run.Text, func(said string) (agent.Reply, error) {
			run.Host.EmitAgentEvent(agent.Event{Type: agent.EventText, Text: said})
			return agent.Reply{}, nil
		})
	}))
	team.setLive(func(c *home.Connection) { c.LiveWeb = true })
	team.startWorker()

	id := team.startLive(api.StartLive{Agent: "chat"})
	for _, said := range []string{"one", "two"} {
		e := team.Owner.AwaitEvent(id, team.comment(id, said).Seq, api.EventReply)
		if !strings.HasSuffix(e.Text, ":\n> "+said) || strings.Count(e.Text, ">") != 1 {
			t.Errorf("the agent was told %q", e.Text)
		}
	}
	if run := receive(t, launched); run.Profile.Folder != folder {
		t.Errorf("it ran in %s", run.Profile.Folder)
	}
	if e := team.Owner.AwaitEvent(id, 0, api.EventNotice); !strings.Contains(e.Text, "agent's own settings") {
		t.Errorf("of the gate's limits, viewers are told %q", e.Text)
	}
	_, err := team.Owner.Browser.EndLive(t.Context(), id)
	check.NoError(t, err)
	receive(t, stopped)

	// The relay still believes that it is allowed.
	check.NoError(t, team.Owner.Home.UpdateConnection(team.Owner.Connection.Name, func(c *home.Connection) error {
		c.LiveWeb = false
		return nil
	}))
	e := team.Owner.AwaitEvent(team.startLive(api.StartLive{Agent: "chat"}), 0, api.EventEnd)
	if !strings.Contains(e.Text, "errand live allow web") || len(launched) > 0 {
		t.Errorf("it ended with %q, after %d launches", e.Text, len(launched))
	}
}

func TestAComputerRunsFiveSessionsFromTheWeb(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.config.UseAdapter(adapterFunc(func(ctx context.Context, run agent.Run) (agent.Reply, error) {
		return run.Converse(ctx, run.Text, func(said string) (agent.Reply, error) {
			run.Host.EmitAgentEvent(agent.Event{Type: agent.EventText, Text: said})
			return agent.Reply{}, nil
		})
	}))
	names := strings.Split("abcdef", "")
	for _, name := range names {
		team.addAgent(home.Agent{Name: name, Kind: api.KindACP, Command: []string{"sh"}})
	}
	team.setLive(func(c *home.Connection) { c.LiveWeb = true })
	team.startWorker()
	for _, name := range names[:5] {
		id := team.startLive(api.StartLive{Agent: name})
		team.Owner.AwaitEvent(id, team.comment(id, "Hello").Seq, api.EventReply)
	}
	e := team.Owner.AwaitEvent(team.startLive(api.StartLive{Agent: names[5]}), 0, api.EventEnd)
	if !strings.Contains(e.Text, "5 sessions") {
		t.Errorf("the sixth ended with %q", e.Text)
	}
}
