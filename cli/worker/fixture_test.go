//go:build unix

package worker_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/worker"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
)

const systemPath = "PATH=/usr/bin:/bin"

// workerTeam is a team whose owner runs a real worker. The default agent is a shell that runs the request's text.
type workerTeam struct {
	*relaytest.Team
	folder  string
	config  worker.Config
	network *network
	events  chan worker.Event
}

func newWorkerTeam(t testing.TB, options ...relaytest.Option) *workerTeam {
	t.Helper()
	team := &workerTeam{
		Team: relaytest.Start(t, options...).AddTeam(), network: &network{}, events: make(chan worker.Event, 10_000),
	}
	team.config = worker.Config{
		Home: team.Owner.Home, Env: []string{systemPath, "HOME=" + t.TempDir()},
		Client: []client.Option{client.WithTransport(team.network)},
		Notify: func(event worker.Event) { team.events <- event },
	}
	t.Cleanup(team.network.CloseIdleConnections)
	team.folder = team.addAgent(home.Agent{Name: "shell"})
	return team
}

// addAgent adds an agent and returns its folder. By default the agent is a shell in a new folder.
func (team *workerTeam) addAgent(a home.Agent) string {
	team.T.Helper()
	if a.Kind == "" {
		a.Kind, a.Command = api.KindCommand, []string{"sh", "-c", `eval "$(cat)"`}
	}
	if a.Folder == "" {
		a.Folder = team.T.TempDir()
	}
	added, err := worker.AddAgent(team.T.Context(), team.Owner.Home, worker.NewAgent{Agent: a, Shell: team.config.Env})
	check.NoError(team.T, err)
	return added.Profile.Folder
}

// startWorker returns once the worker listens. It is stopped by stop, or at the end of the test.
func (team *workerTeam) startWorker() (stop func()) {
	team.T.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	config := team.config
	running.Go(func() {
		if err := worker.Run(ctx, config); err != nil {
			team.events <- worker.Event{Event: eventExited, Detail: err.Error()}
		}
	})
	stop = func() { cancel(); running.Wait() }
	team.T.Cleanup(stop)
	team.awaitEvent(worker.EventReady)
	return stop
}

const eventExited worker.EventType = "exited"

func (team *workerTeam) awaitEvent(kind worker.EventType) worker.Event {
	team.T.Helper()
	for {
		event := receive(team.T, team.events)
		if event.Event == kind {
			return event
		}
		if event.Event == eventExited {
			team.T.Fatalf("the worker exited: %s", event.Detail)
		}
	}
}

// approve sends any kind of request, and has the owner approve it.
func (team *workerTeam) approve(asker *relaytest.Person, ask api.Ask) api.RequestID {
	team.T.Helper()
	id := asker.AskWith(ask).ID
	team.Owner.Decide(id, api.Approve)
	return id
}

// approvedAction returns an approved action request to the default agent.
func (team *workerTeam) approvedAction(text string) api.RequestID {
	team.T.Helper()
	return team.Approved(text, api.Action)
}

func (team *workerTeam) expectReply(id api.RequestID, want string) {
	team.T.Helper()
	if got := team.Asker.Await(id, api.Completed).Reply; got != want {
		team.T.Errorf("the reply is %q, want %q", got, want)
	}
}

// expectFailure checks that the request fails, and that only the owner is told the detail.
func (team *workerTeam) expectFailure(id api.RequestID, detail string) {
	team.T.Helper()
	if seen := asJSON(team.Asker.Await(id, api.Failed)); strings.Contains(seen, detail) {
		team.T.Errorf("the asker sees %s", seen)
	}
	if seen := asJSON(team.Owner.See(id)); !strings.Contains(seen, detail) {
		team.T.Errorf("the owner is not told %q: %s", detail, seen)
	}
}

// read returns a file of the agent's folder, or "" if there is none.
func (team *workerTeam) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(team.folder, name))
	return string(content)
}

// gate is a point in a shell script at which the script reports its process ID and waits for the test.
type gate struct {
	t       testing.TB
	script  string
	arrived *os.File
	release *os.File
}

func (team *workerTeam) newGate() gate {
	team.T.Helper()
	pipe := func() *os.File {
		name := filepath.Join(team.T.TempDir(), "pipe")
		check.NoError(team.T, syscall.Mkfifo(name, 0o600))
		file, err := os.OpenFile(name, os.O_RDWR, 0)
		check.NoError(team.T, err)
		team.T.Cleanup(func() { file.Close() })
		return file
	}
	g := gate{t: team.T, arrived: pipe(), release: pipe()}
	g.script = "echo $$ > '" + g.arrived.Name() + "'; read go < '" + g.release.Name() + "'; "
	return g
}

// await returns the script's process ID once it has reached the gate.
func (g gate) await() (pid int) {
	g.t.Helper()
	lines := make(chan string, 1)
	go func() {
		line := make([]byte, 32)
		n, _ := g.arrived.Read(line)
		lines <- string(line[:n])
	}()
	pid, _ = strconv.Atoi(strings.TrimSpace(receive(g.t, lines)))
	return pid
}

func (g gate) open() { _, _ = g.release.WriteString("\n") }

// alive reports whether a process is running. A zombie does not count.
func alive(pid int) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return syscall.Kill(pid, 0) == nil && !bytes.HasPrefix(bytes.TrimSpace(state), []byte("Z"))
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(check.Timeout):
		t.Fatalf("no %T arrived", value)
	}
	return value
}

func asJSON(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// network is the worker's HTTP transport. A test can intercept its calls, or rewrite their answers, by route.
// A route is the last element of a path.
type network struct {
	http.Transport
	rules    sync.Map // Maps a route to a rule.
	rewrites sync.Map // Maps a route to a rewrite.
}

// rule handles a call in place of the network. Calling send passes the call to the relay.
type rule func(send func() (*http.Response, error)) (*http.Response, error)

// rewrite makes a new answer from the relay's answer.
type rewrite func(*http.Response) *http.Response

var errCut = errors.New("the network is down")

func cut(func() (*http.Response, error)) (*http.Response, error) { return nil, errCut }

// on applies a rule to the calls that are sent from now on.
func (n *network) on(route string, r rule) { n.rules.Store(route, r) }

// onAnswer rewrites the answers that arrive from now on, even to calls that were sent earlier. A claim that is
// already under way can return a request that the test approves afterwards.
func (n *network) onAnswer(route string, r rewrite) { n.rewrites.Store(route, r) }

func (n *network) restore() {
	n.rules.Clear()
	n.rewrites.Clear()
}

func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	route := path.Base(req.URL.Path)
	send := func() (*http.Response, error) {
		response, err := n.Transport.RoundTrip(req)
		if r, ok := n.rewrites.Load(route); ok && err == nil {
			response = r.(rewrite)(response)
		}
		return response, err
	}
	if r, ok := n.rules.Load(route); ok {
		return r.(rule)(send)
	}
	return send()
}

// editJSON returns a rewrite that decodes the answer, changes it, and passes it on with status 200.
func editJSON[T any](change func(*T)) rewrite {
	return func(response *http.Response) *http.Response {
		defer response.Body.Close()
		var answer T
		_ = json.NewDecoder(response.Body).Decode(&answer)
		change(&answer)
		return &http.Response{
			StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(asJSON(answer))),
		}
	}
}

// adapterFunc turns a function into an agent.Adapter.
type adapterFunc func(context.Context, agent.Run) (agent.Reply, error)

func (adapterFunc) EnforcesReadOnly() bool { return true }

func (p adapterFunc) Run(ctx context.Context, run agent.Run) (agent.Reply, error) { return p(ctx, run) }
