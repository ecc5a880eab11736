// Package confine decides which files may leave a computer: regular files that lie inside
// one folder once links are followed, and that are not credentials.
package confine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/errand-relay/errand/shared/text/secretfile"
)

// The reasons for a refusal, each inside an *fs.PathError that has the path as it was given.
var (
	ErrOutside    = errors.New("it is outside the folder")
	ErrCredential = secretfile.ErrCredential
	ErrNotRegular = errors.New("it is not a regular file")
	ErrChanged    = errors.New("it was replaced while being opened")
)

// maxPathBytes is Linux's PATH_MAX.
const maxPathBytes = 4096

// Folder is an open folder. It is safe for concurrent use.
type Folder struct {
	root *os.Root
	dir  string
	home string // Errand's home, case-folded, with a separator at the end
	own  bool   // whether Errand made the folder, so that its own path says nothing about the files in it
}

// Open opens the folder dir. Nothing in errandHome can be read through it.
func Open(dir, errandHome string) (*Folder, error) {
	dir, err := realPath(dir)
	if err != nil {
		return nil, err
	}
	folder := &Folder{dir: dir}
	if errandHome != "" {
		if errandHome, err = realPath(errandHome); err != nil {
			return nil, err
		}
		folder.home = secretfile.Fold(errandHome) + separator
	}
	if folder.root, err = os.OpenRoot(dir); err != nil {
		return nil, err
	}
	return folder, nil
}

// OpenOwn opens a folder that Errand made for a run. It may lie in Errand's home.
func OpenOwn(dir string) (*Folder, error) {
	folder, err := Open(dir, "")
	if err == nil {
		folder.own = true
	}
	return folder, err
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return RealPath("", path)
}

// Close releases the folder. Files opened from it stay open.
func (f *Folder) Close() error { return f.root.Close() }

// Dir returns the folder's absolute path, with its links resolved.
func (f *Folder) Dir() string { return f.dir }

// Root gives direct access to paths that Resolve has accepted. A caller that walks it must not follow links, and
// must skip what IsCredential or secretfile.IsPrivateKey reports.
func (f *Folder) Root() *os.Root { return f.root }

// IsCredential reports whether a clean path, relative to the folder, is a credential file or lies in Errand's home.
func (f *Folder) IsCredential(relative string) bool {
	if f.own {
		return secretfile.IsFile(relative, f.root, relative)
	}
	path := filepath.Join(f.dir, relative)
	return secretfile.IsFile(path, f.root, relative) ||
		f.home != "" && strings.HasPrefix(secretfile.Fold(path)+separator, f.home)
}

// CredentialsIn returns IsCredential for the entries of the folder dir, by their names. It examines dir's own path only
// once, which is most of the work.
func (f *Folder) CredentialsIn(dir string) func(name string) bool {
	path := secretfile.Fold(filepath.Join(f.dir, dir))
	parsed := secretfile.Path{}.Join(path)
	mayLeadToHome := strings.HasPrefix(f.home, path) || strings.HasPrefix(path, f.home)
	return func(name string) bool {
		return (mayLeadToHome || parsed.Join(name).IsSecret()) && f.IsCredential(filepath.Join(dir, name))
	}
}

// Resolve follows the links in a path that is absolute or relative to the folder, and returns the result relative to
// the folder. The path need not exist, and a refusal does not reveal whether it does.
func (f *Folder) Resolve(path string) (string, error) {
	if len(path) > maxPathBytes {
		return "", refusal(path[:maxPathBytes], syscall.ENAMETOOLONG)
	}
	resolved, err := RealPath(f.dir, path)
	if err != nil {
		return "", refusal(path, err)
	}
	relative, err := filepath.Rel(f.dir, resolved)
	if err != nil || !filepath.IsLocal(relative) {
		return "", refusal(path, ErrOutside)
	}
	// A link called .env marks its target as a credential too.
	named := filepath.Clean(path)
	if f.own {
		named = filepath.Base(named)
	}
	if f.IsCredential(relative) || secretfile.IsFile(named, f.root, relative) {
		return "", refusal(path, ErrCredential)
	}
	return relative, nil
}

// Open opens a file for reading, by a path that is absolute or relative to the folder.
func (f *Folder) Open(path string) (*os.File, error) {
	relative, err := f.Resolve(path)
	if err != nil {
		return nil, err
	}
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := f.root.OpenFile(relative, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, refusal(path, err)
	}
	if err := f.check(file, relative); err != nil {
		file.Close()
		return nil, refusal(path, err)
	}
	return file, nil
}

// check verifies the file that was actually opened, because the folder may have changed since Resolve.
func (f *Folder) check(file *os.File, relative string) error {
	opened, err := file.Stat()
	if err != nil {
		return err
	}
	if !opened.Mode().IsRegular() {
		return ErrNotRegular
	}
	if named, err := f.root.Lstat(relative); err != nil || !os.SameFile(opened, named) {
		return ErrChanged
	}
	if again, err := f.Resolve(relative); err != nil || again != relative {
		return ErrChanged
	}
	var head [secretfile.HeadBytes]byte
	if n, _ := file.ReadAt(head[:], 0); secretfile.IsPrivateKey(head[:n]) {
		return ErrCredential
	}
	return nil
}

func refusal(path string, reason error) error {
	if inner, ok := errors.AsType[*fs.PathError](reason); ok {
		reason = inner.Err
	}
	return &fs.PathError{Op: "cannot use", Path: path, Err: reason}
}
