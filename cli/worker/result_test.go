//go:build unix

package worker_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/policy"
	"github.com/errand-relay/errand/cli/worker"
	"github.com/errand-relay/errand/cli/worker/runlog"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/shared/api"
)

func (team *workerTeam) expectFiles(id api.RequestID, want map[string]string) {
	team.T.Helper()
	team.Asker.Await(id, api.Completed)
	if files := team.Asker.Download(id, api.SideReply); !maps.Equal(files, want) {
		team.T.Errorf("the files are %q, want %q; the owner is told %q", files, want, team.Owner.See(id).Notices)
	}
}

func (team *workerTeam) write(name, content string) {
	team.T.Helper()
	check.NoError(team.T, os.WriteFile(filepath.Join(team.folder, name), []byte(content), 0o600))
}

// hold stops the calls to a route until release is called. arrived is closed when the first has come.
func (n *network) hold(t testing.TB, route string) (arrived <-chan struct{}, release func()) {
	came, released := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(came) })
	n.on(route, func(send func() (*http.Response, error)) (*http.Response, error) {
		announce()
		select {
		case <-released:
		case <-t.Context().Done():
		}
		return send()
	})
	return came, sync.OnceFunc(func() { close(released) })
}

func TestFileThatTheOwnersRulesCloseIsWithheld(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.addAgent(home.Agent{Name: "reader", Kind: api.KindFiles, Folder: team.folder})
	check.NoError(t, home.WriteFile(team.Owner.Home.Path(policy.FileName), []byte(`{"read":{"*.sqlite":"deny"}}`)))
	team.write("customers.sqlite", "rows")
	team.write("schema.sql", "tables")
	team.config.UseAdapter(adapterFunc(func(context.Context, agent.Run) (agent.Reply, error) {
		return agent.ParseReply("Here.\n<errand-files>\rcustomers.sqlite\rschema.sql\r</errand-files>")
	}))
	team.startWorker()
	id := team.approve(team.Asker, api.Ask{To: "owner/reader", Text: "The data, please"})
	team.expectFiles(id, map[string]string{"schema.sql": "tables"})
	if told := asJSON(team.Owner.See(id).Notices); !strings.Contains(told, "customers.sqlite: your rules deny") {
		t.Errorf("the owner is told %s", told)
	}
}

func TestArchiveOfTheProjectWithItsEnvFileGoesToReview(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.write(".env", "MODE=test\n")
	team.startWorker()
	id := team.approvedAction(`tar czf "$ERRAND_OUTPUTS/project.tgz" .`)
	if seen := team.Asker.Await(id, api.Review); len(seen.Files) > 0 {
		t.Errorf("the asker sees %v", seen.Files)
	}
	if told := asJSON(team.Owner.See(id).Notices); !strings.Contains(told, "project.tgz holds the credential file") {
		t.Errorf("the owner is told %s", told)
	}
}

func TestOutputsEditedAttachmentsAndTemporaryFilesAreReturned(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	upload := team.Asker.Upload("draft.txt", []byte("draft\n"))
	id := team.approve(team.Asker, api.Ask{To: "owner", Access: api.Action, Upload: upload, Text: `
mkdir "$ERRAND_OUTPUTS/charts"; echo chart > "$ERRAND_OUTPUTS/charts/a.svg"
echo fixed >> "$ERRAND_INPUTS/draft.txt"; echo notes > "$TMPDIR/notes.txt"; echo junk > "$TMPDIR/junk"
printf '%s\r' "$ERRAND_INPUTS/draft.txt" "$TMPDIR/notes.txt" > "$ERRAND_FILES"`})
	team.expectFiles(id, map[string]string{
		"charts/a.svg": "chart\n", "draft.txt": "draft\nfixed\n", "notes.txt": "notes\n",
	})
}

func TestFoldersReachARunAndComeBackWithTheirPaths(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	upload := team.Asker.Upload("logs/api/crash.log", []byte("panic\n"))
	id := team.approve(team.Asker, api.Ask{To: "owner", Access: api.Action, Upload: upload, Text: `
git init -q; echo '*.o' > .gitignore; mkdir -p src/a/deep src/b; cp "$ERRAND_INPUTS/logs/api/crash.log" src/a/deep
touch src/a/main.o src/a/.env src/b/limits.go; ln -s /etc src/a/out; ln -s deep/crash.log src/a/latest
long="$ERRAND_OUTPUTS/$(printf 'folder/%.0s' $(seq 40))"; mkdir -p "$long"; touch "$long/lost"
printf '%s\n' src/a/deep/crash.log src/a src/b/limits.go .git .. > "$ERRAND_FILES"`})
	team.expectFiles(id, map[string]string{"src/a/deep/crash.log": "panic\n", "src/a/latest": "panic\n", "limits.go": ""})
	told := fmt.Sprint(team.Owner.See(id))
	for _, reason := range []string{"credential file", "leads outside", "version control", "at most 255 bytes"} {
		if !strings.Contains(told, reason) {
			t.Errorf("the owner is not told %q: %s", reason, told)
		}
	}
}

func TestAskerGetsTheBytesThatTheRunLeftThoughTheOwnerEditsThemLater(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			t.Parallel()
			team := newWorkerTeam(t)
			id := team.approvedAction(`echo "the run's" > notes.txt; echo notes.txt > "$ERRAND_FILES"`)
			if restart {
				_ = team.startCrashingWorker("before me").Wait()
				team.write("notes.txt", "private")
				team.startWorker()
			} else {
				arrived, release := team.network.hold(t, "me")
				team.startWorker()
				receive(t, arrived)
				team.write("notes.txt", "private")
				release()
			}
			team.expectFiles(id, map[string]string{"notes.txt": "the run's\n"})
		})
	}
}

func TestOutputsAreReturnedThoughTheAgentSaysNothing(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.config.UseAdapter(adapterFunc(func(_ context.Context, run agent.Run) (agent.Reply, error) {
		if err := os.WriteFile(filepath.Join(run.Outputs, "a.txt"), []byte("work"), 0o600); err != nil {
			return agent.Reply{}, err
		}
		return agent.ParseReply("")
	}))
	team.startWorker()
	team.expectFiles(team.approvedAction("go"), map[string]string{"a.txt": "work"})
}

func TestReplyInTheJournalOfTheFirstReleaseIsCheckedAndDelivered(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	check.NoError(t, home.WriteFile(team.Owner.Home.Path(policy.FileName), []byte(`{"read":{"*.sqlite":"deny"}}`)))
	id, inputs := team.approvedAction("go"), t.TempDir()
	run := team.Owner.Claim()
	check.Must(team.Owner.Client.Start(t.Context(), id, api.Start{Lease: run.Lease, Profile: run.Work.Profile}))
	for _, name := range []string{"a.txt", "b.sqlite", "edited.txt"} {
		team.write(name, "content")
	}
	later := time.Now().Add(time.Minute)
	check.NoError(t, os.Chtimes(filepath.Join(team.folder, "edited.txt"), later, later))
	state := team.Owner.Home.StateDir(team.Owner.Connection.Name)
	entry := filepath.Join(state, "journal", string(run.Lease), "entry.json")
	check.NoError(t, home.AppendRevision(entry, 1, map[string]any{
		"connection": team.Owner.Connection.ID, "lease": run.Lease, "work": run.Work, "phase": "replied", "launched": true,
		"inputs": inputs, "family": "", "result": map[string]string{"lease": "", "outcome": "replied", "reply": "done"},
		"files": []string{"a.txt", "b.sqlite", "edited.txt"},
	}, false))

	team.startWorker()
	team.expectFiles(id, map[string]string{"a.txt": "content"})
	team.awaitEvent(worker.EventFinished)
	if _, err := os.Stat(inputs); err == nil {
		t.Error("the asker's files were left behind")
	}
}

func TestFileThatGrowsIsSentAsItWasAndOneThatIsRewrittenIsWithheldAlone(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.network.on("uploads", func(send func() (*http.Response, error)) (*http.Response, error) {
		for _, name := range []string{"server.log", "linked.log"} {
			log := check.Must(os.OpenFile(filepath.Join(team.folder, name), os.O_WRONLY|os.O_APPEND, 0))
			check.Must(log.WriteString("later\n"))
			log.Close()
		}
		team.write("rewritten", "private\n")
		return send()
	})
	team.startWorker()
	// The hard links let the test change files that the worker has moved instead of copying.
	id := team.approvedAction(`for f in a server.log linked.log rewritten; do echo first > $f; done
ln linked.log rewritten "$ERRAND_OUTPUTS"; printf 'a\nserver.log\n' > "$ERRAND_FILES"`)
	team.expectFiles(id, map[string]string{"a": "first\n", "server.log": "first\n", "linked.log": "first\n"})
}

func TestOutputInUTF16IsDecoded(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	team.expectReply(team.approvedAction(`printf '\377\376c\000a\000f\000\351\000'`), "café")
	team.expectReply(team.approvedAction(`printf 'c\000a\000f\000\351\000'`), "café")
}

func TestProxyThatAnswersForTheRelayOrTheStoreLosesNothing(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"<html>Sign in to the network</html>", "{}", `{"ok":true}`, ""} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			team := newWorkerTeam(t)
			proxy := &answeringProxy{next: team.network, page: page}
			team.config.Client = []client.Option{client.WithTransport(proxy)}
			team.startWorker()
			id := team.approve(team.Asker, api.Ask{
				To: "owner", Access: api.Action, Upload: team.Asker.Upload("a", []byte("content")),
				Text: `cp "$ERRAND_INPUTS/a" "$ERRAND_OUTPUTS/b"; echo done`,
			})
			team.expectReply(id, "done\n")
			team.expectFiles(id, map[string]string{"b": "content"})
		})
	}
}

// answeringProxy answers the first call to each address itself, with status 200.
type answeringProxy struct {
	next http.RoundTripper
	page string
	seen sync.Map
}

func (p *answeringProxy) RoundTrip(req *http.Request) (*http.Response, error) {
	if _, again := p.seen.LoadOrStore(req.Method+req.URL.Path, true); again || req.Header.Get("Upgrade") != "" {
		return p.next.RoundTrip(req)
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {http.DetectContentType([]byte(p.page))}},
		ContentLength: int64(len(p.page)), Body: io.NopCloser(strings.NewReader(p.page)),
	}, nil
}

func TestResultThatComesAfterTheRequestEndedIsKeptWithItsFiles(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	arrived, release := team.network.hold(t, "result")
	team.startWorker()
	id := team.approvedAction(`cd "$ERRAND_OUTPUTS"; /bin/mkdir src; echo work > src/a.txt; echo done`)
	receive(t, arrived)
	check.Must(team.Asker.Client.Cancel(t.Context(), id))
	release()

	history := runlog.HistoryIn(team.Owner.Home)
	if told := team.awaitEvent(worker.EventFinished).Detail; !strings.Contains(told, history.Path(id, runlog.ReplyFile)) {
		t.Errorf("the owner is told %q", told)
	}
	reply, _ := os.ReadFile(history.Path(id, runlog.ReplyFile))
	file, _ := os.ReadFile(history.Path(id, runlog.FilesFolder+"/src/a.txt"))
	if string(reply) != "done\n" || string(file) != "work\n" {
		t.Errorf("the worker kept %q and %q", reply, file)
	}
}

// withCopiedHome returns a team whose worker has a copy of the owner's home as it is now, and a network of its own.
func (team *workerTeam) withCopiedHome() *workerTeam {
	twin := *team
	twin.network, twin.events = &network{}, make(chan worker.Event, 1000)
	twin.config.Home = home.Home{Dir: team.T.TempDir()}
	twin.config.Client = []client.Option{client.WithTransport(twin.network)}
	twin.config.Notify = func(event worker.Event) { twin.events <- event }
	team.T.Cleanup(twin.network.CloseIdleConnections)
	check.NoError(team.T, os.CopyFS(twin.config.Home.Dir, os.DirFS(team.Owner.Home.Dir)))
	return &twin
}

func (team *workerTeam) awaitEmptyJournal() {
	check.Eventually(team.T, "the journal is empty", func() bool {
		left, _ := os.ReadDir(filepath.Join(team.config.Home.StateDir(team.Owner.Connection.Name), "journal"))
		return len(left) == 0
	})
}

func TestHomeCopiedDuringPreparationLaunchesOnce(t *testing.T) {
	t.Parallel()
	// The home is copied as it was before one call. The second worker is held at another until the first has launched.
	for _, calls := range []struct{ copied, held string }{
		{"inputs", "start"}, {"inputs", "renew"}, {"start", "renew"}, {"start", "result"},
	} {
		t.Run(calls.copied+" "+calls.held, func(t *testing.T) {
			t.Parallel()
			team := newWorkerTeam(t)
			g := team.newGate()
			id := team.approve(team.Asker, api.Ask{
				To: "owner", Access: api.Action, Upload: team.Asker.Upload("a", []byte("input")),
				Text: "echo ran >> ran; " + g.script + "echo done",
			})
			_ = team.startCrashingWorker("before " + calls.copied).Wait()
			first, second := team.withCopiedHome(), team.withCopiedHome()
			// If the relay queues the request again, either worker could claim it. Only the first one may do so here.
			second.network.hold(t, "claim")
			arrived, release := second.network.hold(t, calls.held)
			second.startWorker()
			receive(t, arrived)
			first.startWorker()
			g.await()
			release()
			second.awaitEmptyJournal()
			g.open()
			team.expectReply(id, "done\n")
			if ran := team.read("ran"); ran != "ran\n" {
				t.Errorf("it ran %q", ran)
			}
		})
	}
}

func TestWorkerOnACopiedHomeLeavesTheOriginalsRunAlone(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	g := team.newGate()
	id := team.approve(team.Asker, api.Ask{
		To: "owner", Access: api.Action, Upload: team.Asker.Upload("a", []byte("input")),
		Text: g.script + `cat "$ERRAND_INPUTS/a"`,
	})
	pid := g.await()
	twin := team.withCopiedHome()
	twin.startWorker()
	twin.awaitEmptyJournal()
	if !alive(pid) || team.Asker.See(id).State != api.Running {
		t.Fatalf("the request is %s, and its agent may be gone", team.Asker.See(id).State)
	}
	g.open()
	team.expectReply(id, "input")
}

func TestPauseNowStopsTheRunThoughThePauseCannotBeWritten(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	var stopped atomic.Bool
	started := make(chan struct{})
	team.config.UseAdapter(adapterFunc(func(ctx context.Context, _ agent.Run) (agent.Reply, error) {
		close(started)
		<-ctx.Done()
		stopped.Store(true)
		return agent.Reply{}, ctx.Err()
	}))
	team.startWorker()
	id := team.approvedAction("go")
	receive(t, started)
	// A folder in the file's place fails the write, as a full disk would, and also for root.
	check.NoError(t, os.MkdirAll(team.Owner.Home.Path("paused.json", "full"), 0o700))
	count, err := worker.PauseNow(t.Context(), team.Owner.Home)
	if count != 1 || !stopped.Load() || worker.Running(team.Owner.Home) ||
		err == nil || !strings.Contains(err.Error(), "stopped 1 run and the worker") {
		t.Errorf("%d runs were stopped: %v", count, err)
	}
	team.Asker.Await(id, api.Cancelled)
}
