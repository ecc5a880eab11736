//go:build unix

package worker_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/worker"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/shared/api"
)

func TestWorkerHasTheLastWordWhateverTheRelaySends(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	earlier := team.approvedAction("true")
	team.Asker.Await(earlier, api.Completed)
	team.awaitEvent(worker.EventFinished)
	team.network.onAnswer("start", editJSON(func(lease *api.Lease) {
		*lease = api.Lease{State: api.Running, LeaseMS: 60_000}
	}))

	for told, change := range map[string]func(*api.Work){
		"not set up as it was approved":  func(w *api.Work) { w.Profile.Folder = "/" },
		"not set up as it was approved ": func(w *api.Work) { w.Profile.Command = []string{"/bin/sh"} },
		"cannot be held to the access":   func(w *api.Work) { w.Access = api.ReadOnly },
		`access "root"`:                  func(w *api.Work) { w.Access = "root" },
		"no agent called":                func(w *api.Work) { w.Agent = "other" },
		"runs none twice":                func(w *api.Work) { w.Request = earlier },
	} {
		team.network.onAnswer("claim", editJSON(func(claimed *api.Claimed) {
			if claimed.Work != nil {
				change(claimed.Work)
			}
		}))
		team.approvedAction("echo ran > ran")
		event := team.awaitEvent(worker.EventFinished)
		if event.Outcome != api.OutcomeNotLaunched || !strings.Contains(event.Detail, strings.TrimSpace(told)) ||
			team.read("ran") != "" {
			t.Fatalf("instead of %q: %+v", told, event)
		}
	}
}

func TestActionsShareNoFolderEvenIfTheRelayHandsOutBoth(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	// A second agent has the same folder under a second connection, whose relay cannot know that it is busy.
	other := newWorkerTeam(t)
	other.addAgent(home.Agent{Name: "shell", Folder: team.folder})
	connection, err := other.Owner.Home.Connection("")
	check.NoError(t, err)
	connection.Name = "second"
	check.NoError(t, team.Owner.Home.Put(connection))
	g := team.newGate()
	first, second := team.approvedAction(g.script+"echo a >> order"), other.approvedAction(g.script+"echo b >> order")
	var both sync.WaitGroup
	both.Add(2)
	team.network.onAnswer("claim", editJSON(func(claimed *api.Claimed) {
		if claimed.Work != nil {
			both.Done()
			both.Wait()
		}
	}))
	team.startWorker()

	g.await()
	if a, b := team.Asker.See(first).State, other.Asker.See(second).State; (a == api.Running) == (b == api.Running) {
		t.Errorf("the two are %s and %s", a, b)
	}
	g.open()
	g.await()
	if team.read("order") == "" {
		t.Error("the second began before the first had ended")
	}
	g.open()
	team.Asker.Await(first, api.Completed)
	other.Asker.Await(second, api.Completed)
}

func TestChangedProfileIsApprovedAgainBeforeItRuns(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	id := team.approvedAction("pwd")
	check.NoError(t, team.Owner.Home.UpdateConnection("", func(c *home.Connection) error {
		c.Agents[0].Folder = t.TempDir()
		return nil
	}))
	team.startWorker()
	again := team.Owner.Await(id, api.Pending)
	if again.Version != 2 || again.Profile.Folder == team.folder {
		t.Fatalf("version %d is for %s", again.Version, again.Profile.Folder)
	}
	team.Owner.Decide(id, api.Approve)
	team.expectReply(id, again.Profile.Folder+"\n")
}

func TestReadOnlyRunIsGrantedNoChange(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.addAgent(home.Agent{Name: "shell", Kind: api.KindFiles})
	team.config.UseAdapter(adapterFunc(func(ctx context.Context, run agent.Run) (reply agent.Reply, _ error) {
		for _, tool := range []agent.Tool{agent.ToolRead, agent.ToolWrite, agent.ToolShell} {
			if run.Host.Permit(ctx, agent.ToolCall{Tool: tool}).Allow {
				reply.Text += string(tool)
			}
		}
		return reply, nil
	}))
	team.startWorker()
	id := team.approve(team.Asker, api.Ask{To: "owner", Text: "look"})
	team.expectReply(id, "read")
	if len(team.Asker.See(id).Notices) == 0 {
		t.Error("the asker is not told that calls were denied")
	}
}

func TestPausedWorkerTakesNoWorkAcrossRestarts(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	stop := team.startWorker()
	g := team.newGate()
	underWay := team.approvedAction(g.script + "echo finished")
	g.await()
	check.NoError(t, worker.Pause(t.Context(), team.Owner.Home))
	waiting := team.approvedAction("echo resumed")
	g.open()
	team.expectReply(underWay, "finished\n")
	check.Eventually(t, "the asker is told of the pause", func() bool {
		return strings.Contains(team.Asker.See(waiting).Status, "which owner has paused")
	})
	stop()
	team.startWorker()()
	if state := team.Asker.See(waiting).State; state != api.Approved {
		t.Fatalf("during the pause the request became %s", state)
	}

	team.startWorker()
	check.NoError(t, worker.Resume(t.Context(), team.Owner.Home))
	team.expectReply(waiting, "resumed\n")
}

func TestPauseDuringPreparationHandsTheRequestBack(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	handedBack := make(chan api.State, 1)
	team.network.onAnswer("result", editJSON(func(lease *api.Lease) { handedBack <- lease.State }))
	team.network.onAnswer("claim", editJSON(func(claimed *api.Claimed) {
		if claimed.Work != nil && worker.Pause(t.Context(), team.Owner.Home) != nil {
			t.Error("cannot pause")
		}
	}))
	team.startWorker()
	id := team.approvedAction("echo later")
	if state := receive(t, handedBack); state != api.Approved {
		t.Errorf("the request is %s", state)
	}
	team.network.restore()
	check.NoError(t, worker.Resume(t.Context(), team.Owner.Home))
	team.expectReply(id, "later\n")
}

func TestPauseDuringTheLastCheckStillPreventsTheLaunch(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.network.on("start", func(send func() (*http.Response, error)) (*http.Response, error) {
		if err := worker.Pause(t.Context(), team.Owner.Home); err != nil {
			t.Error(err)
		}
		return send()
	})
	team.startWorker()
	team.Asker.Await(team.approvedAction("echo ran > ran"), api.Cancelled)
	if team.read("ran") != "" {
		t.Error("it ran")
	}
}

func TestOwnerStopsRunsAtTheComputer(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	stop := team.startWorker()
	g := team.newGate()
	id := team.approvedAction(g.script)
	pid := g.await()
	if stopped, err := worker.StopRuns(t.Context(), team.Owner.Home, ""); stopped != 1 || err != nil || alive(pid) {
		t.Errorf("stopped %d, %v; alive %v", stopped, err, alive(pid))
	}
	team.Asker.Await(id, api.Cancelled)

	id = team.approvedAction(g.script)
	pid = g.await()
	stop()
	if state := team.Asker.See(id).State; state != api.Cancelled || alive(pid) {
		t.Errorf("after the worker stopped the request is %s; alive %v", state, alive(pid))
	}
}

func TestRevokedComputerStopsItsRun(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t, shortLease)
	team.startWorker()
	g := team.newGate()
	team.approvedAction(g.script)
	pid := g.await()
	check.NoError(t, team.Owner.Browser.DeleteConnection(t.Context(), team.Owner.Connection.ID))
	team.awaitEvent(worker.EventFinished)
	if alive(pid) {
		t.Error("the agent is still running")
	}
}

func TestHomeHasOneWorker(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	if err := worker.Run(t.Context(), team.config); !errors.Is(err, worker.ErrRunning) {
		t.Errorf("a second worker got %v", err)
	}
	team.expectReply(team.approvedAction("echo one"), "one\n")
}

func TestAgentRemovedWhileOfflineIsWithdrawnByTheWorker(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.addAgent(home.Agent{Name: "old"})
	laptop := team.Owner.Another()
	laptop.Publish("laptop", api.Profile{Kind: api.KindFiles, Folder: "/src", ReadOnly: true})
	check.NoError(t, team.Owner.Home.UpdateConnection("", func(c *home.Connection) error {
		c.RemoveAgent("old")
		return nil
	}))
	team.startWorker()
	team.Asker.Await(team.approvedAction("true"), api.Completed)
	agents, err := team.Owner.Client.Agents(t.Context())
	if len(agents) != 2 || strings.Contains(asJSON(agents), `"old"`) {
		t.Errorf("the relay has %s, %v", asJSON(agents), err)
	}
}
