package workcopy

import (
	"context"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand-relay/errand/cli/system/git"
	"github.com/errand-relay/errand/cli/system/sandbox"
)

// keptIndex is the index that the copy's last run started with. It is kept with the history, out of any run's reach.
const keptIndex = "start.index"

// writeDotGit gives the copy a repository with one branch, and begins the index that finishIndex completes. Any patches
// show there as uncommitted changes.
func (c *Copy) writeDotGit(ctx context.Context) error {
	if c.checkout == nil {
		return nil
	}
	repo := git.Repository{
		Dir: filepath.Join(c.Root, ".git"), Format: c.checkout.Format, Borrow: []string{c.History}, Files: c.shallowFile(),
	}
	repo.Files["HEAD"] = c.Commit + "\n"
	if branch := c.source.branch; branch != "" {
		repo.Files["HEAD"], repo.Files["refs/heads/"+branch] = "ref: refs/heads/"+branch+"\n", c.Commit+"\n"
	}
	repo.Files["config"] = c.sharedConfig(ctx)
	for _, name := range slices.Concat(c.options.Include, sandbox.Placeholders) {
		repo.Files["info/exclude"] += "/" + path.Join(c.prefix(), name) + "\n"
	}
	if err := repo.Create(); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(repo.Dir, "hooks"), 0o755); err != nil { // A sandbox can guard only what exists.
		return err
	}
	draft := c.path(scratchDir, keptIndex)
	if os.Rename(c.path(historyDir, keptIndex), draft) == nil {
		if _, err := c.store.WithIndex(draft).Output(ctx, "read-tree", "--reset", "-i", c.Commit); err == nil {
			return nil
		}
	}
	_ = os.Remove(draft) // A new copy has no kept index, and a power cut can damage one.
	_, err := c.store.WithIndex(draft).Output(ctx, "read-tree", c.Commit)
	return err
}

// finishIndex gives the copy an index that knows the files' sizes and times. Without those, each `git status` of the
// agent's would read every file. Starting from the kept index, git reads only the files that were just written.
func (c *Copy) finishIndex(ctx context.Context, written iter.Seq[string]) error {
	if c.checkout == nil {
		return nil
	}
	draft, dotGit := c.path(scratchDir, keptIndex), filepath.Join(c.Root, ".git")
	// Git would take a file of a new size for a changed one, even if only the rule for its line ends has changed.
	forgotten := git.Tree{}
	for name := range written {
		if entry, committed := c.source.files[name]; committed && c.submoduleOf(name) == "" {
			forgotten[name] = entry
		}
	}
	if len(forgotten) > 0 {
		if err := c.store.WithIndex(draft).AddToIndex(ctx, forgotten); err != nil {
			return err
		}
	}
	// Git LFS's files never match their entries, so they would all be read again before every run.
	if lfs, _ := os.ReadDir(filepath.Join(c.checkout.CommonDir, "lfs", "objects")); len(lfs) == 0 {
		index := c.store.WithIndex(draft).InWorkTree(c.Root)
		if _, err := index.Output(ctx, "update-index", "-q", "--ignore-submodules", "--refresh"); err != nil {
			return err
		}
	}
	if err := copyBytes(draft, filepath.Join(dotGit, "index")); err != nil {
		return err
	}
	if err := os.Rename(draft, c.path(historyDir, keptIndex)); err != nil {
		return err
	}
	// Git must not take a file that was left out for one that the run deleted.
	var leftOut []string
	for name := range c.source.files {
		_, held := c.tracked[name]
		if !held && (c.leftOut[name] || c.isClosed(name) || c.isCommittedKey(name)) && c.submoduleOf(name) == "" {
			leftOut = append(leftOut, name)
		}
	}
	if len(leftOut) == 0 {
		return nil
	}
	index := c.store.WithIndex(filepath.Join(dotGit, "index")).InWorkTree(dotGit)
	_, err := index.Records(ctx, leftOut, "update-index", "--skip-worktree", "-z", "--stdin")
	return err
}

// sharedConfig returns the only settings that the copy gets from the owner: their name and address, so that a commit
// works, and where their remotes are, without any login.
func (c *Copy) sharedConfig(ctx context.Context) string {
	settings, _ := c.checkout.Records(ctx, nil, "config", "-z", "--get-regexp", `^(user\.(name|email)|remote\..*\.url)$`)
	var config strings.Builder
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "\n")
		if name, ok := strings.CutPrefix(key, "user."); ok {
			fmt.Fprintf(&config, "[user]\n\t%s = %s\n", name, git.Quote(value))
		} else if address, ok := withoutLogin(value); ok {
			remote := strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url")
			fmt.Fprintf(&config, "[remote %s]\n\turl = %s\n\tfetch = %s\n", git.Quote(remote), git.Quote(address),
				git.Quote("+refs/heads/*:refs/remotes/"+remote+"/*"))
		}
	}
	return config.String()
}

// withoutLogin removes the password or token from a remote's address. It refuses an address that it cannot be sure of.
func withoutLogin(address string) (string, bool) {
	if !strings.Contains(address, "://") { // It is a path, or has the form git@host:path.
		return address, !strings.Contains(address, "::")
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" && parsed.Scheme != "file" {
		return "", false
	}
	if parsed.Scheme == "ssh" && parsed.User != nil {
		parsed.User = url.User(parsed.User.Username())
	} else {
		parsed.User = nil
	}
	parsed.RawQuery = ""
	return parsed.String(), true
}
