// Package workcopy gives a run its own copy of the owner's folder, and turns what the run changed there into a patch.
//
// A [Pool] (pool.go) keeps copies at stable paths between runs, so that only differences cost time and build caches
// stay valid. [Pool.Open] takes one and brings it in line:
//
//   - source.go finds the commit to start from and lists its files.
//   - history.go gives the copy that commit's history, less the content of closed files.
//   - keys.go finds the private keys in that history, under any name.
//   - nested.go leaves out the uncommitted work of repositories inside the folder.
//   - ignored.go lists the ignored files, such as dependencies, that go with it.
//   - sync.go removes whatever an earlier run left, and writes whatever is missing.
//   - dotgit.go writes a new .git.
//   - foreign.go keeps another branch or a patch from configuring the agent.
//
// For a run that has no copy, inplace.go tells what it saw and which files changed.
//
// [Copy.Changes] (changes.go) makes the patch. Once a run has touched a copy, git is never run there again until
// the copy has been brought back in line, because a run can plant hooks, filters and named pipes.
package workcopy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/system/git"
)

// Each copy has a slot: a folder that holds the copy and these, which are Errand's own.
const (
	treeDir    = "tree"      // Holds the copy, under the name of the original.
	historyDir = "history"   // A repository with the objects that the copy's .git borrows.
	scratchDir = "scratch"   // What is needed for one run only.
	stateFile  = "copy.json" // See slotState.
	sealsFile  = "seals"     // See seal.

	stateVersion = 1
)

// Options says what to copy.
type Options struct {
	Folder string   // The agent's folder, with its links resolved.
	Env    []string // The owner's environment, for git.
	// Ref is the branch, tag or commit to start from. Empty means the commit that is checked out.
	Ref string
	// Known means that an earlier run started from Ref, so it need not be on a branch any more.
	Known bool
	// Patches are files to apply on top, in order.
	Patches []string

	// Closed reports whether the owner's file at an absolute path must be left out. Rules must change whenever its
	// answers could.
	Closed func(path string) bool
	Rules  string
	// Include lists files and folders, relative to Folder, to copy even if they are closed or untracked.
	Include []string
	// Asker identifies who the run is for. Each asker has their own copies.
	Asker string
}

// Copy is a copy that one run holds.
type Copy struct {
	Root     string // The top of the copy.
	Folder   string // The agent's folder in it.
	Original string // The folder that Root is a copy of.
	History  string // The objects that Root's .git borrows. It is empty if there is no .git.
	Commit   string // What the copy started from. It is empty for a folder that is not in git.
	// FirstCommit is where the history begins, which tells one repository from another.
	FirstCommit string
	// TooLarge lists the ignored folders that were left out for lack of room.
	TooLarge []string

	pool      *Pool
	slot      string
	use       slotUse
	options   Options
	state     slotState
	git       git.Runner
	checkout  *git.Checkout // Nil for a folder that is not in git.
	source    source
	store     git.Runner      // This run's own repository, whose index holds the files that the run started with.
	tracked   git.Tree        // The files of that index that the copy holds.
	leftOut   map[string]bool // Those that it does not.
	foreign   map[string]bool // Those that differ from the commit that the owner has checked out.
	startTree string          // The ID of the tree that the patch is made against.
	ignored   ignoredFiles
	stamps    map[string]stamp // Of the tracked files, as the run found them.
}

// slotState is what is remembered about a slot between runs.
type slotState struct {
	Original string       `json:"original"`
	Bytes    int64        `json:"bytes"`
	Used     time.Time    `json:"used"`
	History  historyState `json:"history"`
}

// Open returns a copy that is ready to work in. The caller must close it.
func (p *Pool) Open(ctx context.Context, options Options) (*Copy, error) {
	return p.open(ctx, options, forRun)
}

// Prefetch brings an asker's copy in line ahead of time, so that a later Open finds little to do. It does nothing if
// that copy is in use, if another prefetch is under way, or if the disk is so full that a run could get less room.
func (p *Pool) Prefetch(ctx context.Context, options Options) {
	// This copy may take half of the limit. So may a later run's, which gets only half of the free disk, so the whole
	// limit must still be free afterwards.
	if freeSpace(filepath.Dir(p.Dir)) < p.limit()/2+p.limit() || !p.prefetching.TryLock() {
		return
	}
	defer p.prefetching.Unlock()
	if c, err := p.open(ctx, options, forPrefetch); err == nil { // A run that meets the same error will report it.
		c.Close()
	}
}

func (p *Pool) open(ctx context.Context, options Options, use slotUse) (*Copy, error) {
	c := &Copy{pool: p, use: use, options: options, Original: options.Folder}
	var err error
	if c.git, err = git.Find(options.Env); err != nil {
		return nil, fmt.Errorf("%w, and a run needs it to make its patch: install git, or add the agent --in-place", err)
	}
	if err := c.openCheckout(ctx); err != nil {
		return nil, err
	}
	if c.slot, err = p.take(ctx, c.Original, options.Asker, use); err != nil {
		return nil, err
	}
	inside, _ := filepath.Rel(c.Original, options.Folder)
	c.Root = filepath.Join(c.slot, treeDir, filepath.Base(c.Original))
	c.Folder = filepath.Join(c.Root, inside)
	if err := c.prepare(ctx); err != nil {
		return nil, c.abandon(err)
	}
	return c, nil
}

func (c *Copy) prepare(ctx context.Context) error {
	// A slot whose state cannot be read is treated as new.
	_ = home.ReadRecord(c.path(stateFile), stateVersion, &c.state)
	c.state.Original = c.Original
	if err := RemoveAll(c.path(scratchDir)); err != nil {
		return err
	}
	if err := os.MkdirAll(c.path(scratchDir), 0o700); err != nil {
		return err
	}
	var found []foundFile
	var steps errgroup.Group
	steps.Go(func() (err error) {
		found, err = c.survey()
		return err
	})
	steps.Go(func() error {
		if err := c.readSource(ctx); err != nil {
			return err
		}
		if err := c.updateHistory(ctx); err != nil {
			return err
		}
		steps.Go(func() error { return c.listIgnored(ctx) })
		return c.buildStart(ctx)
	})
	if err := steps.Wait(); err != nil {
		return err
	}
	if err := c.fit(); err != nil {
		return err
	}
	if err := c.sync(ctx, found); err != nil {
		return err
	}
	return c.removeForeignLinks()
}

// abandon gives back a slot that could not be prepared. After a full disk, it also frees the space.
func (c *Copy) abandon(cause error) error {
	if !git.IsDiskFull(cause) {
		c.Close()
		return cause
	}
	_ = RemoveAll(c.slot)
	c.pool.release(c.slot)
	return fmt.Errorf("the disk is too full for a copy of %s: free some space, or add the agent --in-place", c.Original)
}

// Close gives the copy back to its pool. Whatever the run left stays until the copy is next opened.
func (c *Copy) Close() {
	c.pool.markClosing(c.slot)
	_ = RemoveAll(c.path(scratchDir))
	c.state.Bytes = diskUse(c.slot)
	if c.use == forRun {
		c.state.Used = time.Now()
	}
	_ = c.saveState() // Without its state, the slot is the first to be removed.
	c.pool.release(c.slot)
}

func (c *Copy) saveState() error { return home.WriteRecord(c.path(stateFile), stateVersion, c.state) }

// path returns the path of something in the slot.
func (c *Copy) path(elements ...string) string {
	return filepath.Join(c.slot, filepath.Join(elements...))
}

// under returns the path of a file that git would call name, below dir.
func under(dir, name string) string { return filepath.Join(dir, filepath.FromSlash(name)) }

// prefix returns the agent's folder relative to Root, as git would write it.
func (c *Copy) prefix() string {
	inside, _ := filepath.Rel(c.Root, c.Folder)
	return filepath.ToSlash(inside)
}

// isIncluded reports whether the owner has asked for a file to be in the copy.
func (c *Copy) isIncluded(name string) bool {
	return slices.ContainsFunc(c.options.Include, func(included string) bool {
		return isBelow(path.Join(c.prefix(), included), name)
	})
}

// isClosed reports whether a file must be left out of the copy.
func (c *Copy) isClosed(name string) bool {
	return c.options.Closed(under(c.Original, name)) && !c.isIncluded(name)
}

// rules identifies everything that decides which files are closed.
func (c *Copy) rules() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", c.options.Rules, c.prefix(), c.options.Include)))
}

// parentOf is path.Dir for a name that is already clean.
func parentOf(name string) string {
	if i := strings.LastIndexByte(name, '/'); i >= 0 {
		return name[:i]
	}
	return "."
}

// isBelow reports whether name is dir or lies inside it.
func isBelow(dir, name string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return dir == "." || ok && (rest == "" || rest[0] == '/')
}
