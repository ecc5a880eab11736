package workcopy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errand-relay/errand/cli/policy/confine"
	"github.com/errand-relay/errand/cli/system/git"
	"github.com/errand-relay/errand/shared/text"
	"github.com/errand-relay/errand/shared/text/secretfile"
)

// maxRelocatedBytes is the size of the largest file in which the original's path is replaced by the copy's.
const maxRelocatedBytes = 256 << 10

// seal records that Errand itself wrote a file of the copy. It is a hash of the file's name, of what it was made from
// and of its stamp, so it no longer matches once either the file or its source has changed.
type seal [16]byte

// wantedFile is something that the copy must hold. With neither field set, it is a folder.
type wantedFile struct {
	entry git.Entry // Set for a tracked file.
	from  *stamp    // Set for an ignored file: the stamp of the owner's.
}

func (w wantedFile) isFolder() bool { return w == wantedFile{} }

// syncer brings one copy in line.
type syncer struct {
	*Copy
	wanted  map[string]wantedFile // What is not yet known to be in place.
	salt    [sha256.Size]byte     // Covers what every file depends on.
	seals   []byte
	oldPath *regexp.Regexp
}

// survey lists what the copy holds now, and removes its .git.
func (c *Copy) survey() (found []foundFile, err error) {
	info, err := os.Lstat(c.Root)
	if err != nil || !info.IsDir() {
		if err := RemoveAll(c.path(treeDir)); err != nil {
			return nil, err
		}
		return nil, os.MkdirAll(c.Root, 0o755)
	}
	unlock(c.Root, info)
	// A run with no sandbox may have left something beside the copy.
	err = walk(c.path(treeDir), "", func(name string, _ fs.FileInfo) bool {
		if name != filepath.Base(c.Root) {
			_ = RemoveAll(c.path(treeDir, name))
		}
		return false
	})
	if err := errors.Join(err, RemoveAll(filepath.Join(c.Root, ".git"))); err != nil {
		return nil, err
	}
	// What cannot be listed is nested too deeply to have been wanted, so it goes with a folder above it.
	_ = walk(c.Root, "", func(name string, info fs.FileInfo) bool {
		if info.IsDir() {
			unlock(under(c.Root, name), info)
		}
		found = append(found, newFoundFile(name, info))
		return true
	})
	return found, nil
}

// sync makes the copy hold exactly the tracked and the ignored files. found is what survey saw in it.
func (c *Copy) sync(ctx context.Context, found []foundFile) error {
	var steps errgroup.Group
	steps.Go(func() error { return c.writeDotGit(ctx) })
	steps.Go(func() (err error) {
		if c.startTree, err = c.store.Output(ctx, "write-tree"); err != nil {
			return err
		}
		return c.writeIgnoreRules(ctx)
	})
	s := newSyncer(c, len(found))
	if err := errors.Join(s.removeUnwanted(found), steps.Wait()); err != nil {
		return err
	}
	if err := s.writeMissing(ctx); err != nil {
		return err
	}
	if err := c.finishIndex(ctx, maps.Keys(s.wanted)); err != nil {
		return err
	}
	if err := os.WriteFile(c.path(sealsFile), s.seals, 0o600); err != nil {
		return err
	}
	if len(s.wanted) == 0 {
		return nil
	}
	return c.awaitClockTick(ctx)
}

// newSyncer lists what the copy must hold, which is usually about as many files as were found in it.
func newSyncer(c *Copy, found int) *syncer {
	s := &syncer{Copy: c, wanted: make(map[string]wantedFile, found)}
	c.stamps = make(map[string]stamp, len(c.tracked))
	salt := []string{c.rules()}
	for name, entry := range c.tracked {
		s.want(name, wantedFile{entry: entry})
		if path.Base(name) == ".gitattributes" {
			salt = append(salt, name+entry.ID)
		}
	}
	slices.Sort(salt)
	s.salt = sha256.Sum256([]byte(strings.Join(salt, "\x00")))
	for _, name := range slices.Concat(c.ignored.folders, slices.Collect(maps.Keys(c.source.submodules))) {
		s.want(name, wantedFile{})
	}
	s.want(c.prefix(), wantedFile{})
	for _, tree := range c.ignored.trees {
		for i, file := range tree.files {
			// Whatever is tracked comes from the commit, even if it is closed or a patch has deleted it.
			if _, tracked := c.source.files[file.name]; tracked {
				continue
			}
			if file.stamp.mode.IsDir() {
				s.want(file.name, wantedFile{})
			} else {
				s.want(file.name, wantedFile{from: &tree.files[i].stamp})
			}
		}
	}
	return s
}

// want adds a file and the folders above it, unless something that was added earlier is in the way.
func (s *syncer) want(name string, file wantedFile) bool {
	if earlier, taken := s.wanted[name]; taken || name == "." {
		return earlier.isFolder()
	}
	if !s.want(parentOf(name), wantedFile{}) {
		return false
	}
	s.wanted[name] = file
	return true
}

func (s *syncer) seal(name string, file wantedFile, written stamp) seal {
	data := append(make([]byte, 0, 512), s.salt[:]...)
	for _, st := range []*stamp{&written, file.from} {
		if st != nil {
			for _, n := range []uint64{uint64(st.size), uint64(st.modified), uint64(st.changed), st.inode, uint64(st.mode)} {
				data = binary.LittleEndian.AppendUint64(data, n)
			}
		}
	}
	data = append(append(append(data, file.entry.Mode...), file.entry.ID...), name...)
	hash := sha256.Sum256(data)
	return seal(hash[:len(seal{})])
}

// keep records that a file is in place.
func (s *syncer) keep(name string, file wantedFile, written stamp, sealed seal) {
	s.seals = append(s.seals, sealed[:]...)
	if file.from == nil {
		s.stamps[name] = written
	}
}

// removeUnwanted keeps the folders that are wanted and the files whose seals are intact, and removes all else.
func (s *syncer) removeUnwanted(found []foundFile) error {
	stored, _ := os.ReadFile(s.path(sealsFile)) // With no seals, every file is written again.
	intact := make(map[seal]bool, len(stored)/len(seal{}))
	for ; len(stored) >= len(seal{}); stored = stored[len(seal{}):] {
		intact[seal(stored)] = true
	}
	var removed string
	for _, file := range found {
		wanted, isWanted := s.wanted[file.name]
		if isWanted && wanted.isFolder() && file.stamp.mode.IsDir() {
			delete(s.wanted, file.name)
			continue
		}
		if sealed := s.seal(file.name, wanted, file.stamp); isWanted && intact[sealed] {
			s.keep(file.name, wanted, file.stamp, sealed)
			delete(s.wanted, file.name)
			continue
		}
		if removed == "" || !isBelow(removed, file.name) {
			removed = file.name
			if err := RemoveAll(under(s.Root, removed)); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeMissing writes the folders, then the ignored files, and the tracked files last. In that order, nothing is
// written through a tracked link on a file system that ignores letter case.
func (s *syncer) writeMissing(ctx context.Context) error {
	var ignored, tracked []string
	for _, name := range slices.Sorted(maps.Keys(s.wanted)) {
		switch file := s.wanted[name]; {
		case file.isFolder():
			if err := makeFolder(under(s.Root, name)); err != nil {
				return err
			}
		case file.from == nil:
			tracked = append(tracked, name)
		case !s.isClosed(name):
			ignored = append(ignored, name)
		}
	}
	s.oldPath = regexp.MustCompile(`(^|[^\w./\\-]|://|-[IL])` + regexp.QuoteMeta(strings.ToValidUTF8(s.Original, "?")) +
		`([^\w.-]|$)`)
	if err := s.writeEach(ctx, ignored, s.copyIgnored); err != nil || len(tracked) == 0 {
		return err
	}
	_, err := s.store.InWorkTree(s.Root).Records(ctx, tracked, "checkout-index", "--force", "-z", "--stdin")
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(s.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	return s.writeEach(ctx, tracked, func(name string) error { return s.finishTracked(root, name) })
}

func makeFolder(path string) error {
	err := os.Mkdir(path, 0o755)
	if errors.Is(err, fs.ErrExist) { // Its name may differ from another folder's only in case.
		if info, statErr := os.Lstat(path); statErr == nil && info.IsDir() {
			return nil
		}
	}
	return err
}

// writeEach calls write for each name in parallel, and seals the files that then exist.
func (s *syncer) writeEach(ctx context.Context, names []string, write func(name string) error) error {
	written := make([]*stamp, len(names))
	writers, ctx := errgroup.WithContext(ctx)
	share := len(names)/runtime.NumCPU() + 1
	for first := 0; first < len(names); first += share {
		writers.Go(func() error {
			for i := first; i < min(first+share, len(names)); i++ {
				if err := errors.Join(context.Cause(ctx), write(names[i])); err != nil {
					return err
				}
				if info, err := os.Lstat(under(s.Root, names[i])); err == nil {
					written[i] = new(stampOf(info))
				}
			}
			return nil
		})
	}
	err := writers.Wait()
	for i, name := range names {
		if file := s.wanted[name]; written[i] != nil {
			s.keep(name, file, *written[i], s.seal(name, file, *written[i]))
		}
	}
	return err
}

// copyIgnored copies one of the owner's ignored files. Where a script or a link names the owner's folder, as those in
// a Python virtual environment do, the new one names the copy. Otherwise tests would run the owner's code.
func (s *syncer) copyIgnored(name string) error {
	from, to, source := under(s.Original, name), under(s.Root, name), s.wanted[name].from
	if source.mode&fs.ModeSymlink != 0 {
		return s.copyLink(from, to)
	}
	content, err := readHead(from, source.size)
	if err != nil || secretfile.IsPrivateKey(content) && !s.isIncluded(name) {
		return nil //nolint:nilerr // The owner has deleted it meanwhile, or cannot read it.
	}
	if int64(len(content)) == source.size && bytes.Contains(content, []byte(s.Original)) &&
		!bytes.Contains(content, []byte{0}) {
		// It gets a new time, which tells Python that what it compiled from the old text is stale.
		relocated := s.oldPath.ReplaceAll(content, []byte("${1}"+strings.ReplaceAll(s.Root, "$", "$$")+"${2}"))
		return os.WriteFile(to, relocated, source.mode.Perm())
	}
	if err := cloneFile(from, to); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := os.Chmod(to, source.mode.Perm()); err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, time.Unix(0, source.modified))
}

// readHead returns all of a small file, and the beginning of a large one.
func readHead(path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > maxRelocatedBytes {
		size = secretfile.HeadBytes
	}
	head := make([]byte, size)
	n, _ := io.ReadFull(file, head)
	return head[:n], nil
}

func copyBytes(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// copyLink makes a link into the owner's folder lead into the copy, and any other lead where it did.
func (s *syncer) copyLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return nil //nolint:nilerr // The owner has deleted it meanwhile.
	}
	absolute := target
	if !filepath.IsAbs(target) {
		absolute = filepath.Join(filepath.Dir(from), target)
	}
	if !confine.Within(s.Original, absolute) {
		target = absolute
	} else if filepath.IsAbs(target) {
		target = s.Relocate(target)
	}
	return os.Symlink(target, to)
}

// Relocate returns the path in the copy that corresponds to one in the owner's folder. It returns others unchanged.
func (c *Copy) Relocate(path string) string {
	if inside, err := filepath.Rel(c.Original, path); err == nil && filepath.IsLocal(inside) {
		return filepath.Join(c.Root, inside)
	}
	return path
}

var lfsPointer = text.Pattern(`^version \S+/spec/v1\noid sha256:([0-9a-f]{64})\n`)

// finishTracked removes a file that turns out to be a private key, and replaces a Git LFS pointer with its content if
// the owner has that.
func (s *syncer) finishTracked(root *os.Root, name string) error {
	if s.wanted[name].entry.Mode == git.ModeLink {
		return nil
	}
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	head := make([]byte, secretfile.HeadBytes)
	n, _ := io.ReadFull(file, head)
	file.Close()
	if secretfile.IsPrivateKey(head[:n]) && !s.isIncluded(name) {
		return root.Remove(name)
	}
	pointer := lfsPointer().FindSubmatch(head[:n])
	owner := cmp.Or(s.source.submodules[s.submoduleOf(name)], s.checkout)
	// A pointer that a patch has written could name the content of a closed file.
	if pointer == nil || owner == nil || s.source.files[name] != s.tracked[name] {
		return nil
	}
	id := string(pointer[1])
	content, err := os.Open(filepath.Join(owner.CommonDir, "lfs", "objects", id[:2], id[2:4], id))
	if err != nil {
		return nil //nolint:nilerr // The pointer stays, as it does in the owner's folder.
	}
	defer content.Close()
	if n, _ := content.ReadAt(head, 0); secretfile.IsPrivateKey(head[:n]) && !s.isIncluded(name) {
		return nil
	}
	if file, err = root.OpenFile(name, os.O_WRONLY|os.O_TRUNC, 0); err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// awaitClockTick returns once the file system's clock has moved on from the last write. That clock is coarse, and a
// change within the same tick would leave a file's stamp as it was.
func (c *Copy) awaitClockTick(ctx context.Context) error {
	var first int64
	for probe := c.path(scratchDir, "clock"); ctx.Err() == nil; time.Sleep(time.Millisecond) {
		if err := os.WriteFile(probe, []byte{0}, 0o600); err != nil {
			return err
		}
		info, err := os.Lstat(probe)
		if err != nil {
			return err
		}
		if now := stampOf(info).changed; first == 0 {
			first = now
		} else if now != first {
			return nil
		}
	}
	return context.Cause(ctx)
}
