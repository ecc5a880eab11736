//go:build unix

package workcopy_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/errand-relay/errand/cli/patch"
	"github.com/errand-relay/errand/cli/system/git/gittest"
	"github.com/errand-relay/errand/cli/workcopy"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/text/secretfile"
)

type files = gittest.Files

const privateKey = "-----BEGIN " + "PRIVATE KEY-----\nAAAA\n"

// owner is a folder with a pool of copies. Credential files and any folder called "closed" are closed.
type owner struct {
	gittest.Folder
	pool    *workcopy.Pool
	options workcopy.Options
}

func newOwner(folder gittest.Folder) *owner {
	closed := func(path string) bool { return secretfile.IsPath(path) || strings.Contains(path+"/", "/closed/") }
	return &owner{
		Folder: folder, pool: &workcopy.Pool{Dir: filepath.Join(folder.T.TempDir(), "copies")},
		options: workcopy.Options{Folder: folder.Dir, Env: gittest.Env(), Closed: closed},
	}
}

// run is an open copy, as a folder to work in.
type run struct {
	gittest.Folder
	copy *workcopy.Copy
}

func (o *owner) open() run {
	o.T.Helper()
	c, err := o.pool.Open(o.T.Context(), o.options)
	check.NoError(o.T, err)
	return run{gittest.Folder{T: o.T, Dir: c.Root}, c}
}

func (o *owner) refuses(phrase string) {
	o.T.Helper()
	_ = o.refusal(phrase)
}

// refusal is refuses for a test that also looks at the error.
func (o *owner) refusal(phrase string) error {
	o.T.Helper()
	_, err := o.pool.Open(o.T.Context(), o.options)
	if err == nil || !strings.Contains(err.Error(), phrase) {
		o.T.Fatalf("got %v, want an error that says %q", err, phrase)
	}
	return err
}

// finish makes the run's patch, and returns its path and what was left out.
func (r run) finish() (string, []api.Withheld) {
	r.T.Helper()
	file := check.Must(os.Create(filepath.Join(r.T.TempDir(), "patch")))
	defer file.Close()
	withheld, err := r.copy.Changes(r.T.Context(), file, func(name string) error {
		if secretfile.IsPath(name) {
			return errors.New("closed")
		}
		return nil
	})
	check.NoError(r.T, err)
	return file.Name(), withheld
}

// objects returns the content of everything that git can read in the copy.
func (r run) objects() string { return r.Git("cat-file", "--batch-all-objects", "--batch") }

func (r run) wantChanged(want ...string) {
	r.T.Helper()
	path, _ := r.finish()
	same(r.T, want, patch.Paths(check.Must(patch.Read(path))))
}

func same[T any](t testing.TB, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func TestCopyHasTheCommitAndDependenciesButNoneOfTheOwnersWork(t *testing.T) {
	t.Parallel()
	committed := files{
		".gitignore": "node_modules/\n*.swp\n.env\n.worktrees/\n", "a.txt": "one\n", "run.sh": "#!/bin/sh\n",
	}
	o := newOwner(gittest.New(t, committed))
	o.Shell(`git config remote.origin.url https://me:PRIVATE@example.com/app.git; git config alias.x '!PRIVATE'
		mkdir -p .git/hooks .git/info; echo PRIVATE > .git/hooks/pre-commit; echo notes.md > .git/info/exclude
		git checkout -qb other; echo PRIVATE > branch.txt; git add -A; git commit -qm other; git checkout -q main
		git worktree add -q .worktrees/other other
		echo PRIVATE stashed > a.txt; git stash -q; echo PRIVATE staged > a.txt; git add a.txt`)
	o.Write(files{
		"a.txt": "PRIVATE", "new.txt": "PRIVATE", "notes.md": "PRIVATE", ".a.txt.swp": "PRIVATE", ".env": "PRIVATE",
		"draft/node_modules/x": "PRIVATE", "draft/y": "PRIVATE", "node_modules/x/.git/config": "PRIVATE",
		"node_modules/x/.npmrc": "PRIVATE", "node_modules/x/key.txt": privateKey, "node_modules/x/index.js": "x\n",
	})
	before := o.Everything()

	r := o.open()
	committed["node_modules/x/index.js"] = "x\n"
	same(t, committed, r.Files())
	if all := fmt.Sprint(r.Everything()) + r.objects(); strings.Contains(all, "PRIVATE") {
		t.Errorf("the copy holds the owner's own work or login:\n%q", all)
	}
	same(t, "## main", r.Git("status", "--short", "--branch"))
	same(t, "https://example.com/app.git", r.Git("remote", "get-url", "origin"))
	same(t, o.Head(), r.copy.Commit)

	r.Shell(`echo two >> a.txt; echo changed > node_modules/x/index.js; git commit -qam two; git checkout -qb feature`)
	r.wantChanged("a.txt")
	same(t, before, o.Everything())
}

func TestWhatOnlyAnUncommittedRuleIgnoresStaysOutOfTheCopy(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{".gitignore": "dist/\n*.o\n"}))
	want := files{"dist/app.js": "built", "a.o": "built", "env/.gitignore": "*\n", "env/pyvenv.cfg": "home"}
	o.Write(want)
	o.Write(files{
		".gitignore": "dist/\n*.o\nnotes.md\n", "notes.md": "PRIVATE", "scratch/.gitignore": "*\n", "scratch/a": "PRIVATE",
	})
	want[".gitignore"] = "dist/\n*.o\n"
	same(t, want, o.open().Files())
}

func TestAnotherBranchCannotReachOutOrConfigureTheAgentThroughALink(t *testing.T) {
	t.Parallel()
	outside := gittest.NewFolder(t, files{"notes": "PRIVATE"})
	owners := files{
		"shared": gittest.Link + outside.Dir, ".gemini": gittest.Link + "tools", "tools/settings.json": "{}", "a": "a",
	}
	o := newOwner(gittest.New(t, owners))
	o.Git("checkout", "--quiet", "-b", "theirs")
	o.Commit(files{
		"AGENTS.md": gittest.Link + outside.Path("notes"), "CLAUDE.md": gittest.Link + "shared/notes",
		"tools/settings.json": "hooks", "b": gittest.Link + "a",
	})
	o.Git("checkout", "--quiet", "main")
	for range 2 { // The second time, the copy is warm.
		o.options.Ref = "theirs"
		r := o.open()
		same(t, files{"shared": owners["shared"], "tools/settings.json": "hooks", "a": "a", "b": gittest.Link + "a"},
			r.Files())
		r.wantChanged()
		r.copy.Close()

		o.options.Ref = ""
		r = o.open()
		same(t, owners, r.Files())
		r.copy.Close()
	}
}

func TestAskersPatchCannotReplaceTheVariablesThatTheOwnerIncludes(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{"a.txt": "one\n"}))
	o.Write(files{".env": "the owner's\n"})
	path := filepath.Join(t.TempDir(), "patch")
	o.Clone().Shell("echo theirs > .env; git add -A; git diff --cached > " + path)
	o.options.Include, o.options.Patches = []string{".env"}, []string{path}
	r := o.open()
	same(t, "the owner's\n", r.Read(".env"))
	r.wantChanged()
}

func TestClosedFilesAreInNeitherTheCopyNorItsHistory(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{"a.txt": "one\n", "closed/old.txt": "PRIVATE 1", ".env": "PRIVATE 2"}))
	o.Shell("git rm -q closed/old.txt")
	o.Commit(files{"closed/new.txt": "PRIVATE 3", "closed/same.txt": "one\n", ".env.test": "for tests"})
	o.Write(files{"fixtures/local.json": "{}"})
	o.options.Include = []string{".env.test", "fixtures"}

	r := o.open()
	same(t, files{"a.txt": "one\n", ".env.test": "for tests", "fixtures/local.json": "{}"}, r.Files())
	if all := r.Git("log", "--patch") + r.objects(); strings.Contains(all, "PRIVATE") {
		t.Errorf("the history holds a closed file:\n%q", all)
	}
	same(t, "", r.Git("status", "--short"))
	r.Shell(`echo two >> a.txt; git add -A; git commit -qm two; echo x > .env; echo x > fixtures/local.json`)
	path, withheld := r.finish()
	same(t, []string{"a.txt"}, patch.Paths(check.Must(patch.Read(path))))
	same(t, []api.Withheld{{Path: ".env", Reason: "closed"}}, withheld)
	r.copy.Close()

	// A rule that is added later applies to the warm copy too.
	o.options.Rules, o.options.Closed = "all", func(string) bool { return true }
	if r = o.open(); strings.Contains(r.objects()+r.Read("a.txt"), "one\n") {
		t.Error("the copy still holds a file that is now closed")
	}
}

func TestNothingThatARunLeftIsThereForTheNext(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{".gitignore": "deps/\n", "a.txt": "one\n", "dir/b.txt": "b\n", "kept.txt": "k\n"}))
	o.Write(files{"deps/x.js": "xxx\n", "deps/gone.js": "g\n", "deps/kept.js": "k\n", "deps/updated.js": "1\n"})
	outside := gittest.NewFolder(t, files{"b.txt": "outside\n"})
	first := o.open()
	kept := check.Must(os.Stat(first.Path("deps/kept.js")))
	// The run keeps sizes and times, hides things in .git and in locked folders, and leaves a link in a folder's place.
	first.Shell(`for f in a.txt deps/x.js; do cp -p $f ../time; echo BAD > $f; touch -r ../time $f; done
		echo BAD > new.txt; git add new.txt; git commit -qm BAD; echo BAD > .git/hooks/pre-commit; mkfifo pipe
		mkdir -p deps/locked/in; echo BAD > deps/locked/in/f; chmod 0 deps/locked/in deps/locked
		rm -r dir deps/gone.js; ln -s ` + outside.Dir + ` dir`)
	first.copy.Close()
	o.Commit(files{"c.txt": "c\n"})
	o.Write(files{"deps/updated.js": "2\n"})

	second := o.open()
	same(t, first.Dir, second.Dir)
	same(t, o.Files(), second.Files())
	same(t, files{"b.txt": "outside\n"}, outside.Files())
	same(t, o.Git("log", "--all", "--format=%H"), second.Git("log", "--all", "--reflog", "--format=%H"))
	same(t, "project", second.Shell("ls .. .git/hooks | grep -v : | grep .; test ! -e pipe; test ! -e deps/locked"))
	if now := check.Must(os.Stat(second.Path("deps/kept.js"))); !os.SameFile(kept, now) {
		t.Error("a file that had not changed was copied again")
	}
	second.wantChanged()
}

func TestGitInTheCopyKnowsWhichFilesChanged(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{"a.txt": "one\n", "b.txt": "one\n"}))
	path := filepath.Join(t.TempDir(), "patch")
	o.Clone().Shell("echo two > a.txt; git diff > " + path)
	// The patch and the run keep the files' sizes, and several turns fall within one second of git's clock.
	for turn := range 6 {
		var patched string
		if o.options.Patches = nil; turn%2 == 1 {
			o.options.Patches, patched = []string{path}, "a.txt"
		}
		r := o.open()
		same(t, patched, r.Git("diff-files", "--name-only")) // It lists each file whose size or time git does not know.
		r.Write(files{"b.txt": "two\n"})
		same(t, strings.TrimSpace(patched+"\nb.txt"), r.Git("diff", "--name-only"))
		r.copy.Close()
	}

	o.options.Patches = nil
	o.Commit(files{".gitattributes": "*.txt text eol=crlf\n"})
	r := o.open()
	same(t, "one\r\n", r.Read("a.txt"))
	same(t, "", r.Git("status", "--short"))
	r.copy.Close()

	check.NoError(t, os.Truncate(check.Must(filepath.Glob(o.pool.Dir + "/*/history/*.index"))[0], 5))
	same(t, "", o.open().Git("status", "--short"))
}

func TestAPrefetchTakesNoRoomFromRuns(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{".gitignore": "deps/\n"}))
	o.Write(files{"deps/x.js": strings.Repeat("x", 1<<20)})
	o.pool.Limit = 5 << 19 // Two copies fit.
	withDependencies := func() []string {
		return check.Must(filepath.Glob(o.pool.Dir + "/*/tree/*/deps/x.js"))
	}
	prefetch := func(askers ...string) {
		for _, o.options.Asker = range askers {
			o.pool.Prefetch(t.Context(), o.options)
		}
	}
	first := o.open()
	first.copy.Close()
	prefetch("pending", "declined", "unanswered")
	if kept := withDependencies(); len(kept) != 2 || !slices.Contains(kept, first.Path("deps/x.js")) {
		t.Fatalf("after the prefetches, the dependencies are in %q", kept)
	}
	o.options.Asker = "approved"
	want := []string{first.Path("deps/x.js"), o.open().Path("deps/x.js")}
	slices.Sort(want)
	same(t, want, withDependencies())

	o.pool = &workcopy.Pool{Dir: filepath.Join(t.TempDir(), "copies"), Limit: 1 << 60} // No disk has that much free.
	prefetch("pending")
	same(t, 0, len(withDependencies()))
}

func TestARunWaitsForThePrefetchOfItsCopyAndSeesLaterChanges(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{".gitignore": "deps/\n", "a.txt": "one\n"}))
	o.Write(files{"deps/x.js": "1\n"})
	o.pool.Limit = 10 << 20
	began, resume := make(chan struct{}), make(chan struct{})
	early, pause := o.options, sync.OnceFunc(func() { close(began); <-resume })
	early.Closed = func(string) bool { pause(); return false }
	var prefetch sync.WaitGroup
	defer prefetch.Wait()
	prefetch.Go(func() { o.pool.Prefetch(t.Context(), early) })
	<-began
	o.Commit(files{"a.txt": "two\n"})
	o.Write(files{"deps/x.js": "2\n"})

	impatient, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := o.pool.Open(impatient, o.options)
	close(resume)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a run did not wait for the prefetch, but got %v", err)
	}
	r := o.open()
	same(t, o.Files(), r.Files())

	r.Write(files{"work.txt": "in progress"})
	o.pool.Prefetch(t.Context(), o.options)
	r.wantChanged("work.txt")
	same(t, 1, len(check.Must(workcopy.List(o.pool.Dir))))
}

func TestRunsAtTheSameTimeHaveACopyEach(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{"a.txt": "one\n"}))
	first, second := o.open(), o.open()
	first.Write(files{"first.txt": "1"})
	second.Write(files{"second.txt": "2"})
	first.wantChanged("first.txt")
	second.wantChanged("second.txt")
}

func TestPatchRunsNothingThatTheRunPlantedAndHidesNothing(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{".gitignore": "*.log\n", "a.txt": "one\n", "sub/b.txt": "b\n"}))
	r := o.open()
	ran := filepath.Join(t.TempDir(), "ran")
	r.Write(files{"key.txt": privateKey, "out": gittest.Link + "../..", "hook": gittest.Link + ".git/hooks"})
	r.Shell(`plant() { for k in core.fsmonitor filter.x.clean diff.x.textconv diff.external; do
			git config $k "touch ` + ran + `"; done; }
		plant; echo '* filter=x diff=x -diff' > .gitattributes; echo two >> a.txt
		echo hidden.txt > .gitignore; echo h > hidden.txt; echo l > build.log; mkfifo sub/.gitignore sub/.gitattributes
		echo c > sub/c.txt; echo c > :c.txt; mkdir nested cache .claude; touch .bashrc cache/CACHEDIR.TAG
		cd nested; git init -q; plant; echo n > n.txt`)
	path, withheld := r.finish()
	changes := patch.Summarize(check.Must(patch.Read(path)))
	same(t, []string{".gitattributes", ".gitignore", ":c.txt", "a.txt", "hidden.txt", "nested/n.txt", "sub/c.txt"},
		patch.Paths(check.Must(patch.Read(path))))
	same(t, api.ChangedFile{Path: "a.txt", Added: 1, Kind: api.FileModified}, changes.Files[3])
	slices.SortFunc(withheld, func(a, b api.Withheld) int { return strings.Compare(a.Path, b.Path) })
	same(t, []api.Withheld{
		{Path: "hook", Reason: "it leads into .git"}, {Path: "key.txt", Reason: "it is a private key"},
		{Path: "out", Reason: "it leads out of the folder"},
	}, withheld)
	if _, err := os.Stat(ran); err == nil {
		t.Error("git ran a program that the run had planted")
	}
}

func TestDependenciesThatNameTheOwnersFolderNameTheCopy(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{".gitignore": "node_modules\n", "lib/a.js": "a\n"}))
	o.Write(files{
		".venv/.gitignore": "*\n", ".venv/bin/pytest": "#!" + o.Dir + "/.venv/bin/python\n",
		".venv/lib/app.pth":     o.Dir + "\n" + o.Dir + "-other\n",
		"node_modules/relative": gittest.Link + "../lib", "node_modules/absolute": gittest.Link + o.Path("lib"),
		"node_modules/sibling": gittest.Link + "../../sibling",
	})
	r := o.open()
	same(t, files{
		".gitignore": "node_modules\n", "lib/a.js": "a\n",
		".venv/.gitignore": "*\n", ".venv/bin/pytest": "#!" + r.Dir + "/.venv/bin/python\n",
		".venv/lib/app.pth":     r.Dir + "\n" + o.Dir + "-other\n",
		"node_modules/relative": gittest.Link + "../lib", "node_modules/absolute": gittest.Link + r.Path("lib"),
		"node_modules/sibling": gittest.Link + o.Path("../sibling"),
	}, r.Files())
	r.Write(files{".venv/new/file": "x"})
	r.wantChanged()
}

func TestOrdinaryLayoutsOfARepository(t *testing.T) {
	t.Parallel()
	project := files{"go.mod": "module x\n", "service/a.go": "package a\n"}
	t.Run("a subfolder", func(t *testing.T) {
		o := newOwner(gittest.New(t, project))
		o.options.Folder = o.Path("service")
		r := o.open()
		same(t, r.Path("service"), r.copy.Folder)
		same(t, project, r.Files())
	})
	t.Run("an untracked folder in a repository", func(t *testing.T) {
		o := newOwner(gittest.New(t, project))
		o.Write(files{"notes/a.txt": "a"})
		o.options.Folder = o.Path("notes")
		same(t, files{"a.txt": "a"}, o.open().Everything())
	})
	t.Run("a linked worktree", func(t *testing.T) {
		main := gittest.New(t, project)
		main.Git("worktree", "add", "--quiet", "-b", "side", "../side")
		before := main.Everything()
		r := newOwner(gittest.Folder{T: t, Dir: main.Path("../side")}).open()
		r.Commit(files{"b.txt": "b"})
		same(t, "side", r.Git("branch", "--show-current"))
		same(t, before, main.Everything())
	})
	t.Run("a shallow clone", func(t *testing.T) {
		origin := gittest.New(t, project)
		head := origin.Commit(files{"b.txt": "b"})
		same(t, head, newOwner(origin.Clone("--depth=1")).open().Git("log", "--format=%H"))
	})
	t.Run("a merge in progress", func(t *testing.T) {
		o := newOwner(gittest.New(t, project))
		o.Shell(`git checkout -qb x; echo x > go.mod; git commit -qam x; git checkout -q main; echo y > go.mod
			git commit -qam y; git merge x || true`)
		same(t, "y\n", o.open().Read("go.mod"))
	})
	t.Run("SHA-256", func(t *testing.T) {
		o := newOwner(gittest.NewFolder(t, nil))
		o.Git("init", "--quiet", "--object-format=sha256")
		o.Commit(project)
		r := o.open()
		r.Commit(files{"b.txt": "b"})
		r.wantChanged("b.txt")
	})
	t.Run("a submodule", func(t *testing.T) {
		o := newOwner(gittest.New(t, project))
		o.Git("submodule", "--quiet", "add", gittest.New(t, files{"lib.c": "one\n", ".gitignore": "*.o\n"}).Dir, "lib")
		o.Commit(nil)
		o.Write(files{"lib/lib.c": "uncommitted", "lib/lib.o": "built"})
		r := o.open()
		same(t, "one\nbuilt", r.Read("lib/lib.c")+r.Read("lib/lib.o"))
		r.Write(files{"lib/lib.c": "two\n"})
		r.wantChanged("lib/lib.c")
	})
	t.Run("Git LFS", func(t *testing.T) {
		id := fmt.Sprintf("%x", sha256.Sum256([]byte("large")))
		o := newOwner(gittest.New(t, files{
			"model.bin": "version https://git-lfs.github.com/spec/v1\noid sha256:" + id + "\nsize 5\n",
		}))
		o.Write(files{".git/lfs/objects/" + id[:2] + "/" + id[2:4] + "/" + id: "large"})
		r := o.open()
		same(t, "large", r.Read("model.bin"))
		r.wantChanged()
	})
}

func TestFolderWithNoGitIsCopiedWhole(t *testing.T) {
	t.Parallel()
	open := files{"a.txt": "one\r\n", ".gitignore": "out/\n", "out/x": "x", "repo/b.txt": "b", "old.txt": "o"}
	o := newOwner(gittest.NewFolder(t, open))
	o.Write(files{".env": "PRIVATE", "closed/c": "PRIVATE", "repo/.git/config": "PRIVATE"})
	first := o.open()
	same(t, open, first.Everything())
	first.copy.Close()
	o.Shell("rm old.txt; echo c > repo/b.txt")

	r := o.open()
	same(t, "c\n", r.Read("old.txt")+r.Read("repo/b.txt"))
	r.Write(files{"a.txt": "two\r\n", "out/y": "y"})
	o.Write(files{"a.txt": "the owner's edit"})
	path, _ := r.finish()
	if got := string(check.Must(os.ReadFile(path))); !strings.HasSuffix(got, "@@\n-one\r\n+two\r\n") {
		t.Errorf("the patch is %q", got)
	}
}

func TestRefIsFoundFetchedOrRefused(t *testing.T) {
	t.Parallel()
	origin := gittest.New(t, files{"a.txt": "first", ".claude/settings.json": "{}"})
	o := newOwner(origin.Clone())
	first := o.Head()
	o.Shell(`git checkout -qb local; echo local > a.txt; git commit -qam local; git checkout -q main
		echo stashed > a.txt; git stash -q`)
	origin.Git("checkout", "--quiet", "-b", "pushed")
	pushed := origin.Commit(files{"a.txt": "pushed", ".claude/settings.json": "hooks", ".mcp.json": "servers"})
	before := o.Everything()
	for ref, want := range map[string]string{
		"local": "local\n", "pushed": "pushed", "origin/pushed": "pushed", pushed: "pushed", first[:8]: "first",
	} {
		o.options.Ref = ref
		r := o.open()
		same(t, want, r.Read("a.txt"))
		same(t, "", r.Git("status", "--short"))
		if want == "pushed" { // Another branch does not get to configure the owner's agent.
			same(t, files{"a.txt": "pushed"}, r.Files())
		}
		r.wantChanged()
		r.copy.Close()
	}
	for _, ref := range []string{"nowhere", "stash", "refs/stash", o.Git("rev-parse", "stash"), strings.Repeat("a", 40)} {
		o.options.Ref = ref
		if _, ok := errors.AsType[*workcopy.StartError](o.refusal("no branch, tag or commit " + ref)); !ok {
			t.Errorf("the asker is not told why %s was refused", ref)
		}
	}
	same(t, before, o.Everything())
}

func TestAskersPatchCannotReachAClosedFileOrLeaveTheCopy(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{"a.txt": "one\n", "closed/x": "PRIVATE\x00"}))
	try := func(script string) {
		asker := o.Clone()
		path := filepath.Join(t.TempDir(), "patch")
		asker.Shell(script + "; git add -A; git diff --cached --binary --full-index -M > " + path)
		o.options.Patches = []string{path}
	}
	try("git mv closed/x open")
	o.refuses("closed to runs")
	try("echo x > closed/new")
	o.refuses("closed to runs")
	try("ln -s ../.. up")
	o.refuses("leads out of the folder")
	// Git takes a binary file's content from the repository, if that has the ID which the patch gives.
	try("printf 'guess\\0' > open")
	guessed := string(check.Must(os.ReadFile(o.options.Patches[0])))
	guessed = strings.Replace(guessed, o.Shell("printf 'guess\\0' | git hash-object --stdin"),
		o.Git("rev-parse", "HEAD:closed/x"), 1)
	check.NoError(t, os.WriteFile(o.options.Patches[0], []byte(guessed), 0o600))
	same(t, "Errand left this file out of the copy.\n", o.open().Read("open"))
}

func TestCopiesAreBoundedOnDisk(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{".gitignore": "small/\nlarge/\n"}))
	o.Write(files{"small/f": strings.Repeat("s", 300<<10), "large/f": strings.Repeat("l", 600<<10)})
	o.pool.Limit = 1 << 20
	r := o.open()
	same(t, []string{"large"}, r.copy.TooLarge)
	same(t, 300<<10, len(r.Read("small/f")+r.Read("large/f")))
	r.copy.Close()

	// The copy that was used longest ago makes room for others.
	for range 2 {
		other := newOwner(gittest.New(t, files{"f": strings.Repeat("o", 300<<10)}))
		other.pool = o.pool
		other.open().copy.Close()
	}
	listed := check.Must(workcopy.List(o.pool.Dir))
	if len(listed) != 2 || slices.ContainsFunc(listed, func(l workcopy.Listed) bool { return l.Original == o.Dir }) {
		t.Errorf("the copies are %+v", listed)
	}
	o.Commit(files{"huge": strings.Repeat("h", 600<<10)})
	o.refuses("there is room for 512 KiB")

	check.NoError(t, workcopy.RemoveCopies(o.pool.Dir))
	if _, err := os.Stat(o.pool.Dir); err == nil {
		t.Error("the copies were not removed")
	}
}

func TestWhatCannotBeCopiedGetsAClearMessage(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.NewFolder(t, files{"a.txt": "one\n"}))
	o.options.Ref = "main"
	o.refuses("not in a git checkout")
	o.options.Ref = ""
	o.Git("init", "--quiet")
	o.refuses("is empty")
	o.Commit(nil)

	before := o.Everything()
	bin := gittest.NewFolder(t, nil)
	o.options.Env = []string{"PATH=" + bin.Dir}
	o.refuses("git is not installed")
	// This git finds the disk full when it writes the copy's files.
	bin.Write(files{"git": "#!/bin/sh\ncase \"$*\" in *checkout-index*) echo 'error: No space left on device' >&2; " +
		"exit 1;; esac\nexec " + o.Shell("command -v git") + " \"$@\"\n"})
	o.refuses("the disk is too full")
	same(t, 0, len(check.Must(workcopy.List(o.pool.Dir))))
	same(t, before, o.Everything())
}

func TestLargestFilesPastThePatchsLimitAreWithheld(t *testing.T) {
	t.Parallel()
	r := newOwner(gittest.New(t, nil)).open()
	r.Write(files{"large": "", "small": "s"})
	check.NoError(t, os.Truncate(r.Path("large"), workcopy.MaxChangedBytes))
	path, withheld := r.finish()
	same(t, []string{"small"}, patch.Paths(check.Must(patch.Read(path))))
	same(t, []api.Withheld{{Path: "large", Reason: "a patch can hold 256 MiB of changed files"}}, withheld)
}

func TestAskersNeverShareACopy(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.Folder{T: t, Dir: check.Must(filepath.EvalSymlinks(t.TempDir()))})
	rootFor := func(asker string) string {
		o.options.Asker = asker
		r := o.open()
		defer r.copy.Close()
		return r.Dir
	}
	first, other, again := rootFor("asker"), rootFor("other"), rootFor("asker")
	if other == first || again != first {
		t.Errorf("an asker got %s and then %s, and another got %s", first, again, other)
	}
}

func TestCommittedPrivateKeyIsInNeitherTheCopyNorItsHistory(t *testing.T) {
	t.Parallel()
	o := newOwner(gittest.New(t, files{"a.txt": "one\n", "old": privateKey + "LEAK 1"}))
	o.Git("rm", "--quiet", "old")
	o.Git("submodule", "--quiet", "add", gittest.New(t, files{"key": privateKey + "LEAK 2"}).Dir, "lib")
	stored := privateKey + "LEAK 3"
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(stored)))
	o.Write(files{".git/lfs/objects/" + id[:2] + "/" + id[2:4] + "/" + id: stored})
	o.Commit(files{
		"deploy": privateKey + "LEAK 4", "bundle": privateKey + strings.Repeat("LEAK 5\n", 100_000),
		"a copy": privateKey, "test key": privateKey,
		"lfs": "version https://git-lfs.github.com/spec/v1\noid sha256:" + id + "\nsize 5\n",
	})
	o.options.Include = []string{"test key"}
	for i := range 3 { // The history is new, then unchanged, and then added to.
		if i == 2 {
			o.Commit(files{"later": privateKey + "LEAK 6"})
		}
		r := o.open()
		if all := fmt.Sprint(r.Files()) + r.objects(); strings.Contains(all, "LEAK") {
			t.Fatalf("run %d can read a private key", i)
		}
		same(t, privateKey, r.Read("test key")+r.Read("a copy")+r.Read("deploy")+r.Read("later"))
		same(t, "", r.Git("status", "--short", "--ignore-submodules", "--untracked-files=no"))
		r.wantChanged()
		r.copy.Close()
	}
}

func TestRepositoriesInAFolderAreCopiedWithoutTheirUncommittedWork(t *testing.T) {
	t.Parallel()
	committed := files{"notes.txt": "n\n", "team/api/a.txt": "one\n", "team/api/.gitignore": "deps/\n", "web/b.txt": "b\n"}
	o := newOwner(gittest.NewFolder(t, committed))
	o.Write(files{"web/.env": "PRIVATE", "web/deploy": privateKey + "PRIVATE", "new/draft": "PRIVATE"})
	o.Shell(`for r in team/api web; do (cd $r; git init -q; git add -A; git commit -qm first); done; git init -q new`)
	committed["team/api/deps/x.js"] = "x\n"
	o.Write(files{
		"team/api/deps/x.js": "x\n", "web/b.txt": "PRIVATE", "web/draft": "PRIVATE", "team/api/mine": "PRIVATE",
		"team/api/.gitignore": "deps/\nmine\n",
	})
	before := o.Everything()
	first := o.open()
	same(t, committed, first.Everything())
	first.copy.Close()
	same(t, before, o.Everything())

	o.Shell("cd team/api; echo two > a.txt; git commit -qm second a.txt")
	r := o.open()
	same(t, "two\n", r.Read("team/api/a.txt"))
	r.Write(files{"team/api/a.txt": "three\n", "team/api/deps/y.js": "y"})
	path, _ := r.finish()
	series := patch.Series{Patches: []patch.File{{Path: path}}}
	applied := check.Must(patch.Apply(t.Context(), series, patch.Target{Dir: o.Dir, Env: gittest.Env()}))
	same(t, []string{"team/api/a.txt"}, applied.Changed)
	same(t, "three\n", o.Read("team/api/a.txt"))
}

func TestIgnoredRepositoryIsCopiedWithoutItsUncommittedWork(t *testing.T) {
	t.Parallel()
	want := files{".gitignore": "repos/\nvendor/\n"}
	o := newOwner(gittest.New(t, want))
	o.Shell(`for r in repos/api vendor/lib; do (git init -q $r; cd $r
			echo a > a; echo b > b; git add -A; git commit -qm x)
		done; cd repos/api; git config filter.x.clean 'touch ran'; echo '* filter=x' > .gitattributes`)
	o.Write(files{"repos/api/b": "B\n", "repos/api/draft/c": "PRIVATE", "vendor/lib/b": "patched"})
	want["repos/api/a"], want["vendor/lib/a"], want["vendor/lib/b"] = "a\n", "a\n", "patched"
	before := o.Everything()
	same(t, want, o.open().Files())
	same(t, before, o.Everything())
}

func TestChangeIsSeenThoughItsModificationTimeIsSetBack(t *testing.T) {
	t.Parallel()
	folder := gittest.NewFolder(t, files{"kept": "k", "edited": "e"})
	since := time.Now()
	folder.Shell("sleep 0.05; echo new > edited; touch -t 200101010000 edited; ln -s kept link")
	for name, want := range map[string]bool{"kept": false, "edited": true, "link": true} {
		same(t, want, workcopy.ChangedSince(folder.Path(name), since))
	}
}
