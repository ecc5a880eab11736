//go:build unix

package worker_test

import (
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/worker"
	"github.com/errand-relay/errand/cli/worker/runlog"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
)

var shortLease = relaytest.Lease(time.Second)

func TestLostAnswersRepeatNoRunAndLoseNoResult(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	id := team.approvedAction("echo ran >> ran; echo done")
	for _, route := range []string{"claim", "start", "result"} {
		var lost atomic.Bool
		team.network.on(route, func(send func() (*http.Response, error)) (*http.Response, error) {
			response, err := send()
			if err == nil && !lost.Swap(true) {
				response.Body.Close()
				return nil, errCut
			}
			return response, err
		})
	}
	team.startWorker()
	team.expectReply(id, "done\n")
	if event := team.awaitEvent(worker.EventFinished); event.Detail != "" || team.read("ran") != "ran\n" {
		t.Errorf("it ran %q and ended %+v", team.read("ran"), event)
	}
}

func TestRunGoesOnThroughAnOutageLongerThanItsLease(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t, shortLease)
	team.startWorker()
	g := team.newGate()
	id := team.approvedAction(g.script + `echo ran >> ran; echo ran > "$ERRAND_FILES"; echo done`)
	g.await()
	team.network.on("renew", cut)
	team.Asker.Await(id, api.Uncertain)
	team.Stop()
	g.open()
	team.awaitEvent(worker.EventOffline)

	team.network.restore()
	team.Restart()
	team.expectReply(id, "done\n")
	if ran := team.Asker.Download(id, api.SideReply)["ran"]; ran != "ran\n" {
		t.Errorf("it ran %q", ran)
	}
}

// sleeper is a wall clock that jumps while the monotonic one stands still.
type sleeper struct{ slept atomic.Int64 }

func (c *sleeper) now() time.Time { return time.Now().Add(time.Duration(c.slept.Load())) }
func (c *sleeper) sleep()         { c.slept.Add(int64(time.Hour)) }

// cutRenewals fails every renewal, and says when the worker has tried one.
func (team *workerTeam) cutRenewals() <-chan struct{} {
	tried := make(chan struct{})
	note := sync.OnceFunc(func() { close(tried) })
	team.network.on("renew", func(send func() (*http.Response, error)) (*http.Response, error) {
		note()
		return cut(send)
	})
	return tried
}

func TestNoToolIsGrantedPastTheLeaseUntilItIsRenewed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name           string
		sleeps, cancel bool
	}{{"cut off", false, false}, {"asleep", true, false}, {"cancelled while asleep", true, true}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			lease := shortLease
			if c.sleeps {
				lease = relaytest.Lease(time.Hour / 2)
			}
			team, clock := newWorkerTeam(t, lease), &sleeper{}
			running, ask, granted := make(chan bool, 1), make(chan bool), make(chan bool, 1)
			team.config.UseWallClock(clock.now)
			team.config.UseAdapter(adapterFunc(func(ctx context.Context, run agent.Run) (agent.Reply, error) {
				running <- true
				<-ask
				granted <- run.Host.Permit(ctx, agent.ToolCall{Tool: agent.ToolShell, Targets: []string{"ls"}}).Allow
				return agent.Reply{}, nil
			}))
			team.startWorker()
			id := team.approvedAction("go")
			receive(t, running)

			tried := team.cutRenewals()
			if c.sleeps {
				clock.sleep()
			} else {
				team.Asker.Await(id, api.Uncertain)
				tried = team.cutRenewals()
			}
			close(ask)
			receive(t, tried)
			if len(granted) > 0 {
				t.Fatal("the call was answered with no lease")
			}
			if c.cancel {
				_, err := team.Asker.Client.Cancel(t.Context(), id)
				check.NoError(t, err)
			}
			team.network.restore()
			if allowed := receive(t, granted); allowed == c.cancel {
				t.Errorf("after the renewal, allowed = %v", allowed)
			}
		})
	}
}

func TestLeaseIsCountedFromWhenStartWasSent(t *testing.T) {
	t.Parallel()
	team, clock := newWorkerTeam(t), &sleeper{}
	team.config.UseWallClock(clock.now)
	team.network.onAnswer("start", editJSON(func(*api.Lease) { clock.sleep() }))
	team.startWorker()
	tried := team.cutRenewals()
	id := team.approvedAction("echo ran > ran")
	receive(t, tried)
	_, err := team.Asker.Client.Cancel(t.Context(), id)
	check.NoError(t, err)
	team.network.restore()
	team.Asker.Await(id, api.Cancelled)
	if team.read("ran") != "" {
		t.Error("it was launched on a lease that had ended")
	}
}

func TestWorkerListensAgainWithinSecondsOfWaking(t *testing.T) {
	t.Parallel()
	team, clock := newWorkerTeam(t), &sleeper{}
	team.config.UseWallClock(clock.now)
	team.startWorker()
	reconnected := make(chan bool, 10)
	team.network.onAnswer("tickets", editJSON(func(*api.Ticket) { reconnected <- true }))
	clock.sleep()
	receive(t, reconnected)
	team.expectReply(team.approvedAction("echo awake"), "awake\n")
}

func TestReplyThatTheRelayRefusesFailsTheRequestAndIsKept(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.network.on("result", func(func() (*http.Response, error)) (*http.Response, error) {
		team.network.restore()
		return refusal(api.Errorf(api.CodeQuota, "no room")), nil
	})
	team.startWorker()
	id := team.approvedAction("echo precious")
	team.expectFailure(id, "no room")
	team.awaitEvent(worker.EventFinished)
	if kept, _ := os.ReadFile(runlog.HistoryIn(team.Owner.Home).Path(id, runlog.ReplyFile)); string(kept) != "precious\n" {
		t.Errorf("the owner has %q", kept)
	}
}

func TestFailedUploadDoesNotHoldBackTheText(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.network.on("uploads", func(func() (*http.Response, error)) (*http.Response, error) {
		return refusal(api.Errorf(api.CodeQuota, "the store is full")), nil
	})
	team.startWorker()
	id := team.approvedAction(`echo a > a; echo a > "$ERRAND_FILES"; echo done`)
	team.expectReply(id, "done\n")
	if told := asJSON(team.Owner.See(id).Notices); !strings.Contains(told, "the store is full") {
		t.Errorf("the owner is told %s", told)
	}
}

func refusal(problem *api.Problem) *http.Response {
	header := http.Header{"Content-Type": {"application/problem+json"}}
	return &http.Response{
		StatusCode: problem.Status, Header: header, Body: io.NopCloser(strings.NewReader(asJSON(problem))),
	}
}
