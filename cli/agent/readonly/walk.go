package readonly

import (
	"context"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"
)

// generated lists folders of machine-made files. A walk enters one only if it starts there.
var generated = []string{".git", ".hg", ".svn", ".jj", "node_modules", ".venv", "__pycache__"}

// batchFiles is how many files one goroutine searches at a time.
const batchFiles = 128

// batch is some regular files of one folder.
type batch struct {
	dir    string
	opened *sharedDirectory // dir, which must be retained to be used after the walk goes on
	names  []string
	hidden func(name string) bool
}

// visible returns the names of the files that are not hidden. The walk leaves this to whoever uses the batch, so that a
// search can do it on every processor.
func (b batch) visible() []string { return slices.DeleteFunc(slices.Clone(b.names), b.hidden) }

// sharedDirectory is a directory that is closed when its opener and all who have retained it have released it.
type sharedDirectory struct {
	directory
	retained atomic.Int32
}

func (d *sharedDirectory) retain() { d.retained.Add(1) }

func (d *sharedDirectory) release() {
	if d.retained.Add(-1) < 0 {
		d.close()
	}
}

// walk yields the regular files at or below start that match glob, always in the same order, until ctx ends. It
// follows no link, and passes over folders that are hidden or that it cannot read.
func (f *Folder) walk(ctx context.Context, start, glob string) iter.Seq[batch] {
	return func(yield func(batch) bool) {
		w := walker{Folder: f, yield: yield}
		if glob != "" {
			w.glob = "**/" + strings.ToLower(strings.TrimPrefix(glob, "./"))
		}
		dir, name := filepath.Dir(start), filepath.Base(start)
		opened, err := openDirectory(f.root, dir)
		if err != nil {
			return
		}
		parent := &sharedDirectory{directory: opened}
		defer parent.release()
		switch info, err := f.root.Lstat(start); {
		case err != nil:
		case info.IsDir():
			w.enter(ctx, parent, start)
		case info.Mode().IsRegular() && w.matches(dir, name):
			yield(batch{dir, parent, []string{name}, f.hiddenIn(dir)})
		}
	}
}

// walker holds the state of one walk.
type walker struct {
	*Folder
	glob  string // in lower case, or empty for all files
	yield func(batch) bool
}

func (w walker) matches(dir, name string) bool {
	return w.glob == "" || doublestar.MatchUnvalidated(w.glob, strings.ToLower(filepath.ToSlash(filepath.Join(dir, name))))
}

// enter yields the files of dir, a folder in parent, and then those of its folders. It reports whether to go on.
func (w walker) enter(ctx context.Context, parent *sharedDirectory, dir string) bool {
	child, err := parent.openFolder(filepath.Base(dir))
	if err != nil {
		return true
	}
	opened := &sharedDirectory{directory: child}
	defer opened.release()
	entries, _ := opened.list()
	files := make([]string, 0, len(entries))
	var folders []string
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.Type().IsRegular() && w.matches(dir, name):
			files = append(files, name)
		case entry.IsDir() && !slices.Contains(generated, name):
			folders = append(folders, name)
		}
	}
	slices.Sort(files)
	slices.Sort(folders)
	hidden := w.hiddenIn(dir)
	for names := range slices.Chunk(files, batchFiles) {
		if !w.yield(batch{dir, opened, names, hidden}) {
			return false
		}
	}
	for _, name := range folders {
		if !hidden(name) && !w.enter(ctx, opened, filepath.Join(dir, name)) {
			return false
		}
	}
	return ctx.Err() == nil
}
