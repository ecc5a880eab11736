//go:build unix

package worker_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/system/proc"
	"github.com/errand-relay/errand/cli/worker"
	"github.com/errand-relay/errand/cli/worker/runlog"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/settings"
)

func TestFilesGoInAndTheReplyAndFilesComeBack(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	upload := team.Asker.Upload("in.txt", []byte("hello"))

	id := team.approve(team.Asker, api.Ask{To: "owner", Access: api.Action, Upload: upload,
		Text: `tr a-z A-Z < "$ERRAND_INPUTS/in.txt" > out.txt
printf '\357\273\277out.txt\r\n\r\n./out.txt\r\n' > "$ERRAND_FILES"
printf %s "$ERRAND_INPUTS" > inputs; echo done`})
	team.expectReply(id, "done\n")
	if files := team.Asker.Download(id, api.SideReply); !maps.Equal(files, map[string]string{"out.txt": "HELLO"}) {
		t.Errorf("the files are %v", files)
	}
	team.awaitEvent(worker.EventFinished)
	if _, err := os.Stat(team.read("inputs")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the asker's files were left behind: %v", err)
	}
}

func TestFilesOutsideTheFolderAndCredentialsAreWithheld(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	id := team.approvedAction(`echo fine > ok.txt; echo KEY=1 > .env; echo private > ../outside; ln -s ../outside link
mkfifo pipe
		printf '%s\n' ok.txt .env link ../outside pipe missing "$(dirname "$ERRAND_FILES")/../entry.json" > "$ERRAND_FILES"
echo done`)
	seen := team.Asker.Await(id, api.Completed)
	if files := team.Asker.Download(id, api.SideReply); !maps.Equal(files, map[string]string{"ok.txt": "fine\n"}) {
		t.Errorf("the files are %v", files)
	}
	notices := strings.Join(seen.Notices, " ")
	if !strings.Contains(notices, "6 files") || strings.Contains(notices, ".env") {
		t.Errorf("the asker is told %q", notices)
	}
	notices = strings.Join(team.Owner.See(id).Notices, " ")
	if !strings.Contains(notices, ".env") || !strings.Contains(notices, "outside the folder") {
		t.Errorf("the owner is told %q", notices)
	}
}

func TestFolderSwappedForALinkReturnsNothing(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	id := team.approvedAction(`mkdir ../other; echo private > ../other/a; mv "$PWD" "$PWD.old"
ln -s other "$PWD"; echo a > "$ERRAND_FILES"; echo done`)
	if seen := team.Asker.Await(id, api.Completed); len(seen.Files) > 0 {
		t.Errorf("the files are %v", seen.Files)
	}
}

func TestFilesPastTheWorkspacesLimitsAreWithheldAndTheRestDelivered(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t, relaytest.Settings(func(w *settings.Workspace) {
		w.Limits.FileBytes, w.Limits.FilesPerRequest = 5, 2
	}))
	team.startWorker()
	id := team.approvedAction(`echo too large > big; for f in a b c; do echo $f > $f; done
printf '%s\n' big a b c > "$ERRAND_FILES"; seq 20000 >> "$ERRAND_FILES"`)
	team.Asker.Await(id, api.Completed)
	if files := team.Asker.Download(id, api.SideReply); !maps.Equal(files, map[string]string{"a": "a\n", "b": "b\n"}) {
		t.Errorf("the files are %v", files)
	}
}

func TestRawOutputStaysWithTheOwner(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	id := team.approvedAction(`echo out$((6*7)); echo err$((6*7)) >&2; exit 3`)
	team.expectFailure(id, "status 3")
	team.awaitEvent(worker.EventFinished)
	seen := asJSON(team.Asker.See(id)) + asJSON(team.Owner.See(id))
	if strings.Contains(seen, "out42") || strings.Contains(seen, "err42") {
		t.Errorf("the relay holds %s", seen)
	}
	path := runlog.HistoryIn(team.Owner.Home).Path(id, runlog.StepsFile)
	log, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	if !strings.Contains(string(log), "out42") || !strings.Contains(string(log), "err42") || info.Mode().Perm() != 0o600 {
		t.Errorf("the log has mode %v and holds %s", info.Mode(), log)
	}
}

func TestRunGetsNothingOfErrandsButItsMark(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.config.Env = append(team.config.Env, "ERRAND_HOME="+team.Owner.Home.Dir, "ERRAND_BACKUP_PASSPHRASE=open-sesame")
	team.startWorker()
	id := team.approvedAction("env")
	env := team.Asker.Await(id, api.Completed).Reply
	for _, secret := range []string{string(team.Owner.Connection.Credential), "ERRAND_HOME", "open-sesame"} {
		if strings.Contains(env, secret) {
			t.Errorf("the run sees %s", secret)
		}
	}
	if !strings.Contains(env, "ERRAND_RUN="+string(id)) {
		t.Errorf("the run is not marked: %s", env)
	}
}

func TestWhateverAnAgentPrintsItsTrueOutcomeIsReported(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	team.expectReply(team.approvedAction("true"), "")
	team.expectReply(team.approvedAction(`printf 'a\377b\000'`), "a\uFFFDb\x00")
	team.expectFailure(team.approvedAction(`echo half; kill -9 $$`), "status 137")
	team.expectFailure(team.approvedAction(`rm "$ERRAND_FILES"; mkfifo "$ERRAND_FILES"`), "must stay a text file")

	team.expectReply(team.approvedAction(`sleep 3600 & echo $! > child; echo done`), "done\n")
	var child int
	if _, err := fmt.Sscan(team.read("child"), &child); err != nil || alive(child) {
		t.Errorf("the child that was left behind is alive: %v", err)
	}
}

func TestReplyPastTheLimitComesWholeAsAFile(t *testing.T) {
	t.Parallel()
	const size = 5 << 20
	team := newWorkerTeam(t)
	expectWhole := func(id api.RequestID) {
		t.Helper()
		reply := team.Asker.Await(id, api.Completed).Reply
		if !strings.HasPrefix(reply, "xxx") || !strings.HasSuffix(reply, "reply.txt.]") {
			t.Errorf("the reply has %d bytes and does not point to the file", len(reply))
		}
		if whole := team.Asker.Download(id, api.SideReply)["reply.txt"]; whole != strings.Repeat("x", size) {
			t.Errorf("the file has %d bytes", len(whole))
		}
	}
	stop := team.startWorker()
	expectWhole(team.approvedAction(fmt.Sprintf(`head -c %d /dev/zero | tr '\0' x`, size)))
	stop()

	team.config.UseAdapter(adapterFunc(func(context.Context, agent.Run) (agent.Reply, error) {
		return agent.Reply{Text: strings.Repeat("x", size)}, nil
	}))
	team.startWorker()
	expectWhole(team.approvedAction("anything"))
}

func TestReplyPastALoweredLimitComesAsAFileToo(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t, relaytest.Settings(func(w *settings.Workspace) { w.Limits.ReplyTextBytes = 1000 }))
	team.startWorker()
	id := team.approvedAction("seq 1000")
	team.Asker.Await(id, api.Completed)
	if !strings.HasSuffix(team.Asker.Download(id, api.SideReply)["reply.txt"], "999\n1000\n") {
		t.Errorf("the files are %v", team.Asker.Download(id, api.SideReply))
	}
}

func TestAgentThatHangsIsEndedAtItsTimeLimit(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.addAgent(home.Agent{Name: "shell", TimeLimit: 50 * time.Millisecond})
	team.startWorker()
	team.expectFailure(team.approvedAction("sleep 3600"), "--time-limit")
}

func TestAgentThatRepliesAndNeverExitsIsDeliveredAndReaped(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.config.UseAdapter(adapterFunc(func(_ context.Context, run agent.Run) (reply agent.Reply, err error) {
		if run.Text == "panic" {
			panic("an adapter's fault")
		}
		p, err := run.Host.Start(proc.Command{Args: []string{"sh", "-c", "echo $$; exec sleep 3600"}, Env: run.Env})
		if err == nil {
			_, err = fmt.Fscan(p.Stdout, &reply.Text)
		}
		return reply, err
	}))
	team.startWorker()
	team.expectFailure(team.approvedAction("panic"), "could not make sense")
	var pid int
	_, err := fmt.Sscan(team.Asker.Await(team.approvedAction("go"), api.Completed).Reply, &pid)
	if err != nil || alive(pid) {
		t.Errorf("process %d is alive: %v", pid, err)
	}
}

// This test is not parallel, because a fork in another test could hold a new script open and make it fail as busy.
func TestAgentUnderNvmStartsFromAServicesMinimalPath(t *testing.T) {
	team := newWorkerTeam(t)
	nvm := t.TempDir()
	check.NoError(t, os.WriteFile(filepath.Join(nvm, "node"), []byte("#!/bin/sh\necho from nvm\n"), 0o700))
	check.NoError(t, os.WriteFile(filepath.Join(nvm, "tool"), []byte("#!/usr/bin/env node\n"), 0o700))
	team.config.Env = []string{"PATH=" + nvm}
	team.addAgent(home.Agent{Name: "shell", Kind: api.KindCommand, Command: []string{"tool"}})
	team.config.Env = []string{"PATH=/nowhere"}
	team.startWorker()
	team.expectReply(team.approvedAction("go"), "from nvm\n")

	check.NoError(t, os.Remove(filepath.Join(nvm, "tool")))
	team.expectFailure(team.approvedAction("go"), "program is missing")
	checked, err := worker.CheckAgentsInWorker(t.Context(), team.Owner.Home)
	if err != nil || !strings.Contains(asJSON(checked), "program is missing") {
		t.Errorf("the worker's status is %v, %v", checked, err)
	}
}

func TestLoggedOutAgentFailsAndSaysSo(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.config.UseAdapter(adapterFunc(func(context.Context, agent.Run) (agent.Reply, error) {
		return agent.Reply{}, agent.NotLaunched(errors.New("sign in to it first"))
	}))
	team.startWorker()
	team.expectFailure(team.approvedAction("go"), "sign in to it first")
	if event := team.awaitEvent(worker.EventFinished); event.Outcome != api.OutcomeNotLaunched {
		t.Errorf("the outcome is %s", event.Outcome)
	}
}

func TestLongRunHoldsBackOnlyActionsInItsOwnFolder(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	team.addAgent(home.Agent{Name: "elsewhere"})
	team.addAgent(home.Agent{Name: "reader", Kind: api.KindFiles, Folder: team.folder})
	check.NoError(t, os.Mkdir(filepath.Join(team.folder, "sub"), 0o755))
	team.addAgent(home.Agent{Name: "below", Folder: filepath.Join(team.folder, "sub")})
	g := team.newGate()
	long := team.approvedAction(g.script + "echo long >> order")
	g.await()

	waiting := team.approve(team.Asker, api.Ask{To: "owner/below", Text: "echo waiting >> ../order", Access: api.Action})
	team.expectReply(team.approve(team.Asker, api.Ask{To: "owner/elsewhere", Text: "echo free", Access: api.Action}),
		"free\n")
	team.Asker.Await(team.approve(team.Asker, api.Ask{To: "owner/reader", Text: "order"}), api.Completed)
	if state := team.Asker.See(waiting).State; state != api.Approved {
		t.Errorf("the second action is %s", state)
	}
	g.open()
	team.Asker.Await(long, api.Completed)
	team.Asker.Await(waiting, api.Completed)
	if order := team.read("order"); order != "long\nwaiting\n" {
		t.Errorf("they ran in the order %q", order)
	}
}

func TestCancelledIsReportedOnlyWhenTheProcessesAreGone(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.startWorker()
	g := team.newGate()
	id := team.approvedAction("trap '' TERM; " + g.script)
	pid := g.await()
	_, err := team.Asker.Client.Cancel(t.Context(), id)
	check.NoError(t, err)
	team.Asker.Await(id, api.Cancelled)
	if alive(pid) {
		t.Error("the agent is still running")
	}
}

func TestFollowUpResumesOnlyTheLatestTurnOfItsOwnConversation(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.config.UseAdapter(adapterFunc(func(_ context.Context, run agent.Run) (agent.Reply, error) {
		return agent.Reply{Text: fmt.Sprintf("%q after %d", run.Session, len(run.Earlier)), Session: "of " + run.Text}, nil
	}))
	team.startWorker()
	followUp := func(earlier api.RequestID, text string) api.RequestID {
		return team.approve(team.Asker, api.Ask{To: "owner", Text: text, Access: api.Action, ReplyTo: earlier})
	}
	first := team.approvedAction("first")
	team.expectReply(first, `"" after 0`)
	second := followUp(first, "second")
	team.expectReply(second, `"of first" after 1`)
	team.expectReply(followUp(first, "branch"), `"" after 1`)

	team.network.onAnswer("claim", editJSON(func(claimed *api.Claimed) {
		if claimed.Work != nil {
			claimed.Work.Resume = second
		}
	}))
	stranger := team.Add("stranger")
	if reply := stranger.Await(team.approve(stranger, api.Ask{To: "owner", Text: "x", Access: api.Action}),
		api.Completed).Reply; reply != `"" after 0` {
		t.Errorf("another asker got %s", reply)
	}
	team.network.restore()
	team.expectReply(followUp(second, "third"), `"of second" after 2`)
}

func TestRunHasFoldersOfItsOwnThatAnotherRunCannotRead(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	first, finish := make(chan agent.Run, 1), make(chan struct{})
	team.config.UseAdapter(adapterFunc(func(ctx context.Context, run agent.Run) (agent.Reply, error) {
		if run.Text == "wait" {
			first <- run
			<-finish
			return agent.Reply{Text: "done"}, nil
		}
		call := agent.ToolCall{Tool: agent.ToolShell, Targets: []string{run.Text}}
		return agent.Reply{Text: fmt.Sprint(run.Host.Permit(ctx, call).Allow)}, nil
	}))
	team.addAgent(home.Agent{Name: "reader", Kind: api.KindFiles})
	team.startWorker()
	upload := team.Asker.Upload("private.txt", []byte("private"))
	waiting := team.approve(team.Asker, api.Ask{To: "owner/reader", Text: "wait", Upload: upload})
	other := receive(t, first)
	if temp := proc.Getenv(other.Env, "TMPDIR"); temp != other.Temp {
		t.Errorf("TMPDIR is %q, want %q", temp, other.Temp)
	}
	for command, allowed := range map[string]string{
		`cp "$ERRAND_INPUTS"/* "$TMPDIR/a" && mv "$TMPDIR/a" "$ERRAND_OUTPUTS/a"`: "true",
		"cat " + other.Inputs + "/private.txt":                                    "false",
		"cat $TMPDIR/../../*/inputs/*":                                            "false",
		"grep -r private $TMPDIR/../..":                                           "false",
		"echo planted > " + other.Outputs + "/a":                                  "false",
	} {
		if got := team.Asker.Await(team.approvedAction(command), api.Completed).Reply; got != allowed {
			t.Errorf("%s: allowed is %s", command, got)
		}
	}
	close(finish)
	team.expectReply(waiting, "done")
	check.Eventually(t, "the runs' folders are removed", func() bool {
		return len(check.Must(os.ReadDir(team.Owner.Home.Path("work")))) == 0
	})
}
