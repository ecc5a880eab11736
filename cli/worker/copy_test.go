//go:build unix

package worker_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/agent/kinds"
	"github.com/errand-relay/errand/cli/client/transfer"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/policy"
	"github.com/errand-relay/errand/cli/system/git/gittest"
	"github.com/errand-relay/errand/cli/workcopy"
	"github.com/errand-relay/errand/cli/worker/runlog"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/shared/api"
)

// withCheckout moves the default agent to a checkout. It stays a shell, but is of a model's kind and so gets a copy.
// A request that starts with "may I " is judged as a command, and not run.
func (team *workerTeam) withCheckout(a home.Agent, files gittest.Files) gittest.Folder {
	checkout := gittest.New(team.T, files)
	a.Name, a.Kind, a.Command, a.Folder = "shell", api.KindClaude, []string{"true"}, checkout.Dir
	a.NoSandbox = true // whether or not this computer has one
	team.folder = team.addAgent(a)
	team.config.UseAdapter(adapterFunc(func(ctx context.Context, run agent.Run) (agent.Reply, error) {
		if command, ok := strings.CutPrefix(run.Text, "may I "); ok {
			p := run.Host.Permit(ctx, agent.ToolCall{Name: "Bash", Tool: agent.ToolShell, Targets: []string{command}})
			return agent.Reply{Text: map[bool]string{true: "yes", false: "no: " + p.Reason}[p.Allow]}, nil
		}
		shell := check.Must(kinds.Adapter(api.KindCommand))
		run.Access, run.Profile.Command = api.Action, []string{"sh", "-ec", `eval "$(cat)"`}
		return shell.Run(ctx, run)
	}))
	return checkout
}

func changedPaths(r api.Request) (paths []string) {
	if r.Changes != nil {
		for _, file := range r.Changes.Files {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

func wantChanged(t *testing.T, r api.Request, want ...string) {
	t.Helper()
	if !slices.Equal(changedPaths(r), want) {
		t.Fatalf("want changes to %q in %s", want, asJSON(r))
	}
}

func TestActionWorksInACopyAndComesBackAsAPatch(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	owners := team.withCheckout(home.Agent{}, gittest.Files{"a.txt": "one\n", "private/b.txt": "b\n"})
	check.NoError(t, home.WriteFile(team.Owner.Home.Path(policy.FileName),
		[]byte(`{"read": {"`+owners.Path("private")+`": "deny"}}`)))
	owners.Write(gittest.Files{"a.txt": "half-written", "notes.txt": "notes"})
	before := owners.Everything()
	team.startWorker()

	id := team.approvedAction(`ls; echo two >> a.txt; mkdir private out; echo x > private/c; echo r > out/changes.patch
		echo out/changes.patch > $ERRAND_FILES; git checkout -qb fix; git -c user.name=a -c user.email=a@b commit -qam fix`)
	got := team.Asker.Await(id, api.Completed)
	wantChanged(t, got, "a.txt", "out/changes.patch")
	if got.Reply != "a.txt\n" || got.Changes.Base != owners.Head() || got.Changes.Added != 2 ||
		*got.Checkout != (api.Checkout{Commit: owners.Head(), Copy: true}) {
		t.Errorf("the asker sees %s", asJSON(got))
	}
	if files := team.Asker.Download(id, api.SideReply); len(files) != 2 ||
		!strings.Contains(files[api.PatchName], "@@ -1 +1,2 @@\n one\n+two\n") {
		t.Errorf("the files are %q", files)
	}
	if seen := asJSON(team.Owner.See(id).Notices); !strings.Contains(seen, "private/c: its change is not in the patch") {
		t.Errorf("the owner is told %s", seen)
	}
	if diff := cmp.Diff(before, owners.Everything()); diff != "" {
		t.Errorf("the owner's folder changed:\n%s", diff)
	}
}

func TestTheCopyIsReadiedWhileTheOwnerDecidesAndNothingRuns(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	keyFetched := filepath.Join(t.TempDir(), "fetched")
	owners := team.withCheckout(home.Agent{Env: map[string]string{"KEY": "!touch " + keyFetched + "; echo some-key"}},
		gittest.Files{".gitignore": "deps/\n", "a.txt": "one\n", "private/b.txt": "b\n"})
	check.NoError(t, home.WriteFile(team.Owner.Home.Path(policy.FileName),
		[]byte(`{"read": {"`+owners.Path("private")+`": "deny"}}`)))
	owners.Write(gittest.Files{"deps/x.js": "x\n", "notes.txt": "uncommitted"})
	team.config.UseCopiesLimit(10 << 20)
	team.startWorker()

	team.Add("reader").Ask("owner", "Look", api.ReadOnly)
	team.Add("brancher").AskWith(api.Ask{To: "owner", Text: "Go", Access: api.Action, Source: &api.Source{Ref: "other"}})
	id := team.Asker.Ask("owner", "cat a.txt", api.Action).ID
	var copies []workcopy.Listed
	check.Eventually(t, "the copy is ready", func() bool {
		copies, _ = workcopy.List(team.Owner.Home.CopiesDir())
		return len(copies) == 1 && copies[0].Bytes > 0
	})
	ready := gittest.Folder{T: t, Dir: filepath.Join(copies[0].Dir, "tree", filepath.Base(owners.Dir))}
	want := gittest.Files{".gitignore": "deps/\n", "a.txt": "one\n", "deps/x.js": "x\n"}
	if diff := cmp.Diff(want, ready.Files()); diff != "" {
		t.Errorf("the copy differs:\n%s", diff)
	}
	if _, err := os.Stat(keyFetched); err == nil {
		t.Error("the command for the agent's key ran before the approval")
	}
	before := check.Must(os.Stat(ready.Path("deps/x.js")))
	kept := check.Must(os.Open(ready.Path("deps/x.js"))) // While it is open, no new file can get its inode.
	defer kept.Close()

	owners.Commit(gittest.Files{"a.txt": "two\n"})
	team.Owner.Decide(id, api.Approve)
	team.expectReply(id, "two\n")
	if ready.Read("a.txt") != "two\n" || !os.SameFile(before, check.Must(os.Stat(ready.Path("deps/x.js")))) {
		t.Error("the run did not use the copy that was ready")
	}
}

func TestPolicyKeepsARunInItsOwnCopy(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	owners := team.withCheckout(home.Agent{Mode: api.ModeYolo}, gittest.Files{"a.txt": "a", "migrations/1": "1"})
	check.NoError(t, home.WriteFile(team.Owner.Home.Path(policy.FileName),
		[]byte(`{"write": {"`+owners.Path("migrations")+`": "deny"}}`)))
	team.startWorker()
	const denied = "no: the owner's policy denies it: "
	for command, want := range map[string]string{
		"touch a.txt":                   "yes",
		"touch migrations/1":            denied + "a rule says so",
		"touch " + owners.Path("a.txt"): denied + "it is in the owner's own folder, and this run works in a copy",
		"cat " + owners.Path("a.txt"):   denied + "it is in the owner's own folder, and this run works in a copy",
		"cat " + filepath.Join(team.Owner.Home.CopiesDir(), "other", "a.txt"): denied +
			"Errand's own command, home and policy are closed to agents",
	} {
		team.expectReply(team.approvedAction("may I "+command), want)
	}
}

func TestActionsRunOnOneFolderAtOnceWhileTheOwnerWorks(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	owners := team.withCheckout(home.Agent{}, gittest.Files{"a.txt": "one\n"})
	team.startWorker()
	first, second := team.newGate(), team.newGate()
	one := team.approvedAction("echo 1 > first; " + first.script + "cat a.txt")
	two := team.approvedAction("echo 2 > second; " + second.script + "cat a.txt")
	first.await()
	second.await()
	owners.Commit(gittest.Files{"a.txt": "the owner's\n"})
	first.open()
	second.open()
	team.expectReply(one, "one\n")
	wantChanged(t, team.Asker.See(one), "first")
	wantChanged(t, team.Asker.Await(two, api.Completed), "second")
}

func TestFollowUpStartsWhereItsEarlierRunEnded(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	owners := team.withCheckout(home.Agent{}, gittest.Files{"a.txt": "one\n"})
	team.startWorker()
	followUp := func(to api.RequestID, access api.Access, script string) api.Request {
		return team.Asker.Await(team.approve(team.Asker, api.Ask{ReplyTo: to, Access: access, Text: script}), api.Completed)
	}
	first := team.Asker.Await(team.approvedAction("echo two >> a.txt; echo b > b.txt"), api.Completed)
	owners.Commit(gittest.Files{"a.txt": "the owner's\n"})
	team.expectReply(team.approvedAction("ls; cat a.txt; touch other.txt"), "a.txt\nthe owner's\n")

	second := followUp(first.ID, api.Action, "ls; echo three >> a.txt")
	wantChanged(t, second, "a.txt")
	third := followUp(second.ID, api.ReadOnly, "cat a.txt")
	if second.Reply != "a.txt\nb.txt\n" || second.Changes.Added != 1 || third.Reply != "one\ntwo\nthree\n" ||
		third.Checkout.Commit != first.Changes.Base {
		t.Errorf("the follow-ups are %s and %s", asJSON(second), asJSON(third))
	}
	check.Must(team.Owner.Client.Revoke(t.Context(), first.ID))
	if after := followUp(second.ID, api.Action, "ls"); after.Reply != "a.txt\n" {
		t.Errorf("after a revocation, a follow-up finds %q", after.Reply)
	}
}

func TestPatchWithASecretIsHeldAndGoesIfTheOwnerTakesItOut(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.config.Env = append(team.config.Env, "DEPLOY_TOKEN=tok-8f3a91c27be54d06")
	team.withCheckout(home.Agent{}, gittest.Files{"a.txt": "one\n"})
	team.startWorker()
	id := team.approvedAction("echo $DEPLOY_TOKEN > a.txt; echo done")
	held := team.Owner.Await(id, api.Review)
	wantChanged(t, held, "a.txt")
	wantChanged(t, team.Asker.See(id))

	team.Owner.Draft(id, api.Draft{Text: "done", Drop: []string{api.PatchName}, Share: true})
	wantChanged(t, team.Asker.Await(id, api.Completed))
	team.expectReply(team.approve(team.Asker, api.Ask{ReplyTo: id, Access: api.Action, Text: "cat a.txt"}), "one\n")
}

func TestSecretThatAPatchEncodesIsHeld(t *testing.T) {
	t.Parallel()
	const token = "tok-8f3a91c27be54d06"
	team := newWorkerTeam(t)
	team.config.Env = append(team.config.Env, "DEPLOY_TOKEN="+token)
	team.withCheckout(home.Agent{}, gittest.Files{"logo.png": "\x00logo", "users.db": "\x00" + token})
	team.startWorker()
	for script, want := range map[string]api.State{
		"echo $DEPLOY_TOKEN > logo.png": api.Review, // The new version is text, and is encoded because the old is not.
		"rm users.db":                   api.Review,
		"echo more >> logo.png":         api.Completed,
	} {
		team.Owner.Await(team.approvedAction(script+"; echo done"), want)
	}
}

func TestUnfinishedRunsPatchIsKeptForTheOwnerAlone(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.withCheckout(home.Agent{}, gittest.Files{"a.txt": "one\n"})
	team.startWorker()
	gate := team.newGate()
	failed := team.approvedAction("echo half > unfinished.txt; exit 1")
	cancelled := team.approvedAction("echo half > unfinished.txt; " + gate.script)
	gate.await()
	check.Must(team.Asker.Client.Cancel(t.Context(), cancelled))
	for id, state := range map[api.RequestID]api.State{failed: api.Failed, cancelled: api.Cancelled} {
		if seen := team.Asker.Await(id, state); seen.Changes != nil || len(seen.Files) > 0 {
			t.Errorf("the asker sees %s", asJSON(seen))
		}
		wantChanged(t, team.Owner.See(id), "unfinished.txt")
		kept, err := os.ReadFile(runlog.HistoryIn(team.Owner.Home).Path(id, runlog.PatchFile))
		if !strings.Contains(string(kept), "+half\n") {
			t.Errorf("the owner's computer kept %q, %v", kept, err)
		}
	}
}

func TestRunInPlaceShowsItsOwnerWhichFilesChanged(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	owners := team.withCheckout(home.Agent{InPlace: true}, gittest.Files{"a": "a", "b": "b", ".gitignore": "*.log"})
	owners.Write(gittest.Files{"notes": "notes"})
	team.startWorker()
	id := team.approvedAction("echo x > a; rm b; touch c d.log")
	wantChanged(t, team.Asker.Await(id, api.Completed))
	wantChanged(t, team.Owner.See(id), "a", "b", "c")
	if owners.Read("a") != "x\n" {
		t.Error("the run did not work in place")
	}
	ask := api.Ask{To: "owner", Text: "true", Access: api.Action, Source: &api.Source{Ref: "main"}}
	check.Refused(t, api.CodeConflict, check.ErrorOf(team.Asker.Client.Ask(t.Context(), ask, "")), "not work in a copy")
}

func TestReplySaysWhichCodeItIsAbout(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	owners := team.withCheckout(home.Agent{}, gittest.Files{"a.txt": "old"})
	old := owners.Head()
	owners.Git("tag", "v1")
	head := owners.Commit(gittest.Files{"a.txt": "new"})
	team.startWorker()
	read := func(source *api.Source, reply string, want api.Checkout) {
		t.Helper()
		id := team.approve(team.Asker, api.Ask{To: "owner", Text: "cat a.txt", Source: source})
		if got := team.Asker.Await(id, api.Completed); got.Reply != reply || *got.Checkout != want {
			t.Errorf("want %q about %+v in %s", reply, want, asJSON(got))
		}
	}
	read(nil, "new", api.Checkout{Commit: head})
	owners.Write(gittest.Files{"a.txt": "edited"})
	read(nil, "edited", api.Checkout{Commit: head, Uncommitted: true})
	read(&api.Source{Ref: "v1"}, "old", api.Checkout{Commit: old, Copy: true})

	id := team.approve(team.Asker, api.Ask{To: "owner", Text: "true", Source: &api.Source{Ref: "unpushed"}})
	if seen := asJSON(team.Asker.Await(id, api.Failed)); !strings.Contains(seen, "no branch, tag or commit unpushed") ||
		strings.Contains(seen, owners.Dir) {
		t.Errorf("the asker sees %s", seen)
	}
	for _, source := range []api.Source{{Ref: "--all"}, {Ref: "stash@{0}"}, {Ref: ":/secret"}, {Ref: "v1", Diff: true}} {
		ask := api.Ask{To: "owner", Text: "true", Source: &source}
		check.Refused(t, api.CodeInvalid, check.ErrorOf(team.Asker.Client.Ask(t.Context(), ask, "")))
	}
}

func TestAskersPatchThatShowsOneFileAndWritesAnotherIsRefused(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	team.withCheckout(home.Agent{}, nil)
	team.startWorker()
	const adds = "--- /dev/null\n+++ b/%s\n@@ -0,0 +1 @@\n+x\n"
	sent := gittest.NewFolder(t, gittest.Files{
		api.DiffName: fmt.Sprintf("diff --git a/notes b/notes\nnew file mode 100644\n"+adds+adds, "notes", "Makefile"),
	})
	sources := []transfer.Source{transfer.FromPath(sent.Path(api.DiffName))}
	id := team.approve(team.Asker, api.Ask{
		To: "owner", Text: "ls", Access: api.Action, Source: &api.Source{Ref: "main", Diff: true},
		Upload: check.Must(transfer.Upload(t.Context(), team.Asker.Client, sources, transfer.Options{})),
	})
	if seen := asJSON(team.Asker.Await(id, api.Failed).Notices); !strings.Contains(seen, "not a patch") {
		t.Errorf("the asker is told %s", seen)
	}
}

func TestOwnerAndAgentAreToldWhatDidNotFitInTheCopy(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	owners := team.withCheckout(home.Agent{}, gittest.Files{".gitignore": "target"})
	owners.Write(gittest.Files{"target/big": strings.Repeat("x", 1<<20)})
	team.config.UseCopiesLimit(1 << 20)
	team.config.UseAdapter(adapterFunc(func(_ context.Context, run agent.Run) (agent.Reply, error) {
		return agent.Reply{Text: agent.Prompt(run, false)}, nil
	}))
	team.startWorker()
	const notice = "the copy is without 1 ignored path: target."
	got := team.Owner.Await(team.approvedAction("Build it"), api.Completed)
	if !strings.Contains(got.Reply, notice) || !strings.Contains(asJSON(got.Notices), notice) {
		t.Errorf("the prompt and the notices are in %s", asJSON(got))
	}
}
