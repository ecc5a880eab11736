package workcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand-relay/errand/cli/system/git"
	"github.com/errand-relay/errand/cli/system/proc"
	"github.com/errand-relay/errand/cli/system/sandbox"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/text"
	"github.com/errand-relay/errand/shared/text/diff"
	"github.com/errand-relay/errand/shared/text/secretfile"
)

// MaxChangedBytes is how much the files that a patch adds or changes may hold together. Git cannot apply a patch of
// more than 1 GiB, and a binary file is in it twice.
const MaxChangedBytes = 256 << 20

var errPrivateKey = errors.New("it is a private key")

// writeIgnoreRules sets aside the ignore rules that the run starts with, so that it cannot hide a change by editing
// them.
func (c *Copy) writeIgnoreRules(ctx context.Context) error {
	dir := c.path(scratchDir, "rules")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if c.checkout != nil {
		personal, _ := c.checkout.Output(ctx, "config", "--path", "core.excludesFile")
		config := cmp.Or(proc.Getenv(c.options.Env, "XDG_CONFIG_HOME"), proc.Getenv(c.options.Env, "HOME")+"/.config")
		global, _ := os.ReadFile(cmp.Or(personal, filepath.Join(config, "git", "ignore")))
		local, _ := os.ReadFile(filepath.Join(c.checkout.CommonDir, "info", "exclude"))
		rules := slices.Concat(global, []byte("\n"), local)
		if err := os.WriteFile(c.path(scratchDir, "store", "info", "exclude"), rules, 0o600); err != nil {
			return err
		}
	}
	for _, name := range c.ignored.roots { // A virtual environment has a .gitignore that ignores itself too.
		if _, tracked := c.source.files[name]; !tracked && path.Base(name) == ".gitignore" {
			if err := os.MkdirAll(under(dir, path.Dir(name)), 0o700); err != nil {
				return err
			}
			_ = copyBytes(under(c.Original, name), under(dir, name))
		}
	}
	var names []string
	for name, entry := range c.tracked {
		if path.Base(name) == ".gitignore" && entry.Mode != git.ModeLink {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	_, err := c.store.InWorkTree(dir).Records(ctx, names, "checkout-index", "--force", "-z", "--stdin")
	return err
}

// Changes writes a patch of what the run has changed, and returns the files that it had to leave out. refuse says
// why a file, named as in the patch, may not be in it. The run's processes must have ended.
func (c *Copy) Changes(ctx context.Context, patch io.Writer, refuse func(name string) error) ([]api.Withheld, error) {
	changed, deleted, err := c.findChanges(ctx)
	if err != nil || len(changed)+len(deleted) == 0 {
		return nil, err
	}
	var withheld []api.Withheld
	withhold := func(name string, reason error) bool {
		if reason != nil {
			withheld = append(withheld, api.Withheld{Path: name, Reason: reason.Error()})
		}
		return reason != nil
	}
	deleted = slices.DeleteFunc(deleted, func(name string) bool { return withhold(name, refuse(name)) })

	// Git reads the changed files from a folder that holds nothing else.
	stage := c.path(scratchDir, "stage")
	if err := os.Mkdir(stage, 0o700); err != nil {
		return nil, err
	}
	slices.SortFunc(changed, func(a, b foundFile) int { return cmp.Compare(a.stamp.size, b.stamp.size) })
	var staged []string
	var bytes int64
	for _, file := range changed {
		reason := cmp.Or(diff.CheckPath(file.name), refuse(file.name), c.checkContent(file))
		if reason == nil && bytes+file.stamp.size > MaxChangedBytes {
			reason = fmt.Errorf("a patch can hold %s of changed files", text.Size(MaxChangedBytes))
		}
		if withhold(file.name, reason) {
			continue
		}
		if err := stageFile(under(c.Root, file.name), under(stage, file.name), file.stamp.mode); err != nil {
			return nil, err
		}
		staged, bytes = append(staged, file.name), bytes+file.stamp.size
	}
	slices.Sort(staged)
	return withheld, c.writePatch(ctx, c.store.InWorkTree(stage), staged, deleted, patch)
}

func (c *Copy) writePatch(ctx context.Context, stage git.Runner, staged, deleted []string, patch io.Writer) error {
	if len(deleted) > 0 {
		if _, err := stage.Records(ctx, deleted, "update-index", "--force-remove", "-z", "--stdin"); err != nil {
			return err
		}
	}
	if _, err := stage.Records(ctx, staged, "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return err
	}
	return c.store.DiffIndex(ctx, c.startTree, patch)
}

// SaveEncoded writes out the contents that a patch holds in encoded form, which are a binary file's versions before and
// after. It returns their paths for each of the patch's files. They last until the copy is closed.
func (c *Copy) SaveEncoded(ctx context.Context, changed []diff.File) ([][]string, error) {
	paths := make([][]string, len(changed))
	var ids []string
	for i, file := range changed {
		for _, id := range []string{file.FromID, file.ToID} {
			if file.Binary && strings.Trim(id, "0") != "" {
				ids = append(ids, id)
				paths[i] = append(paths[i], c.path(scratchDir, id))
			}
		}
	}
	return paths, c.store.SaveBlobs(ctx, ids, c.path(scratchDir))
}

// findChanges returns the files that are new or whose stamps differ, and the tracked files that are gone.
func (c *Copy) findChanges(ctx context.Context) (changed []foundFile, deleted []string, err error) {
	info, err := os.Lstat(c.Root)
	if err != nil || !info.IsDir() {
		return nil, nil, errors.New("the run removed its whole copy")
	}
	unlock(c.Root, info)
	skipped, trackedFolders := c.foldersToWalk()
	seen := make(map[string]bool, len(c.stamps))
	var added []foundFile
	err = walk(c.Root, "", func(name string, info fs.FileInfo) bool {
		before, tracked := c.stamps[name]
		switch {
		case info.IsDir():
			unlock(under(c.Root, name), info)
			return trackedFolders[name] || !text.InGitFolder(info.Name()) && !skipped[name] && !isCache(under(c.Root, name))
		case !isCopyable(info) || text.InGitFolder(info.Name()):
		case tracked:
			seen[name] = true
			if stampOf(info) != before {
				changed = append(changed, newFoundFile(name, info))
			}
		case c.tracked[name].ID != "": // It was left out as a private key, which a patch of it would show.
		case !skipped[name] && !c.isPlaceholder(name, info):
			added = append(added, newFoundFile(name, info))
		}
		return false
	})
	if err != nil {
		return nil, nil, err
	}
	for name := range c.stamps {
		if !seen[name] {
			deleted = append(deleted, name)
		}
	}
	names := make([]string, len(added))
	for i, file := range added {
		names[i] = file.name
	}
	ignored, err := c.store.InWorkTree(c.path(scratchDir, "rules")).Ignored(ctx, names)
	added = slices.DeleteFunc(added, func(file foundFile) bool { return ignored[file.name] != "" })
	return append(changed, added...), deleted, err
}

// foldersToWalk returns the paths that came from the owner's folder and not from the commit, and the folders that
// must be entered all the same because they hold tracked files.
func (c *Copy) foldersToWalk() (skipped, trackedFolders map[string]bool) {
	skipped, trackedFolders = map[string]bool{}, map[string]bool{}
	for name := range c.stamps {
		for dir := parentOf(name); dir != "." && !trackedFolders[dir]; dir = parentOf(dir) {
			trackedFolders[dir] = true
		}
	}
	for _, tree := range c.ignored.trees {
		skipped[tree.root] = true
		if trackedFolders[tree.root] {
			for _, file := range tree.files {
				skipped[file.name] = true
			}
		}
	}
	return skipped, trackedFolders
}

// isCache reports whether a tool has marked a folder as its cache, as pytest, Ruff and Cargo do.
func isCache(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "CACHEDIR.TAG"))
	return err == nil
}

func (c *Copy) isPlaceholder(name string, info fs.FileInfo) bool {
	return info.Size() == 0 && slices.ContainsFunc(sandbox.Placeholders, func(placeholder string) bool {
		return isBelow(path.Join(c.prefix(), placeholder), name)
	})
}

// checkContent refuses a link that nobody could apply, and a private key under any name.
func (c *Copy) checkContent(file foundFile) error {
	path := under(c.Root, file.name)
	if file.stamp.mode&fs.ModeSymlink != 0 {
		target, err := os.Readlink(path)
		return cmp.Or(err, diff.CheckLink(file.name, filepath.ToSlash(target)))
	}
	if file.stamp.mode.Perm()&0o400 == 0 {
		_ = os.Chmod(path, file.stamp.mode.Perm()|0o400)
	}
	head, err := readHead(path, min(file.stamp.size, secretfile.HeadBytes))
	if secretfile.IsPrivateKey(head) {
		return errPrivateKey
	}
	return err
}

func stageFile(from, to string, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if mode&fs.ModeSymlink != 0 {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	if err := cloneFile(from, to); err != nil {
		return err
	}
	return os.Chmod(to, mode.Perm()|0o600)
}
