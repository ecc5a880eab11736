package readonly

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/policy/confine"
	"github.com/errand-relay/errand/shared/text/scrub"
)

// Folder is what a read-only run can see of one folder. Paths are relative to it.
type Folder struct {
	dir      string
	root     *os.Root
	open     func(path string) (*os.File, error)
	denied   func(absolute string) bool // whether the owner's rules close a path; nil if none do
	confined *confine.Folder            // nil for the asker's own files, which need no protection
	scrubber *scrub.Scrubber
}

// OpenFolder opens the folder of run's agent. The caller must call Close.
func OpenFolder(run agent.Run) (*Folder, error) {
	confined, err := confine.Open(run.Profile.Folder, run.Home)
	if err != nil {
		return nil, fmt.Errorf("the agent's folder cannot be read: %w", err)
	}
	return &Folder{
		dir: confined.Dir(), root: confined.Root(), open: confined.Open, confined: confined,
		denied: run.Hidden, scrubber: run.Secrets,
	}, nil
}

func openInputs(dir string, scrubber *scrub.Scrubber) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("the asker's files cannot be read: %w", err)
	}
	return &Folder{dir: dir, root: root, open: root.Open, scrubber: scrubber}, nil
}

// Close releases the folder.
func (f *Folder) Close() { f.root.Close() }

// hiddenIn returns a function that reports whether an entry of the folder dir is a credential, or is closed by the
// owner's rules.
func (f *Folder) hiddenIn(dir string) func(name string) bool {
	if f.confined == nil {
		return func(string) bool { return false }
	}
	const separator = string(filepath.Separator)
	isCredential := f.confined.CredentialsIn(dir)
	prefix := strings.TrimSuffix(filepath.Join(f.dir, dir), separator) + separator
	return func(name string) bool { return isCredential(name) || f.denied != nil && f.denied(prefix+name) }
}

// isClosed reports whether a path, or any folder above it, is hidden.
func (f *Folder) isClosed(path string) bool {
	for ; path != "."; path = filepath.Dir(path) {
		if f.hiddenIn(filepath.Dir(path))(filepath.Base(path)) {
			return true
		}
	}
	return false
}

const (
	// maxLineBytes is the length at which an unfinished line is passed on anyway, to limit memory use.
	maxLineBytes = 1 << 20
	// sniffBytes is how much of a file is checked for a NUL byte, which marks it as binary.
	sniffBytes = 4096
)

// ErrNotText is returned for an attempt to read a binary file as lines.
var ErrNotText = errors.New("it is not a text file")

var errEnough = errors.New("no more lines are wanted")

func decode(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

func isText(head []byte) bool { return bytes.IndexByte(head[:min(len(head), sniffBytes)], 0) < 0 }

// Lines calls visit with each line of a file until it returns false. Secrets are masked before the file is split
// into lines, so that pages, excerpts and searches cannot extract a secret piece by piece.
func (f *Folder) Lines(ctx context.Context, path string, visit func(number int, line string) bool) error {
	return f.scanLines(ctx, path, func(number int, line []byte) bool { return visit(number, string(line)) })
}

// scanLines is Lines without a copy of each line, which is valid only until visit returns.
func (f *Folder) scanLines(ctx context.Context, path string, visit func(number int, line []byte) bool) error {
	file, err := f.open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	content := bufio.NewReaderSize(decode(file), sniffBytes)
	if head, _ := content.Peek(sniffBytes); !isText(head) {
		return ErrNotText
	}
	lines := &lineWriter{visit: visit, number: 1}
	scrubbed := f.scrubber.Writer(lines)
	if _, err = io.Copy(scrubbed, content); err == nil {
		err = scrubbed.Close()
	}
	if err == nil && len(lines.line) > 0 {
		lines.flush()
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

type lineWriter struct {
	visit  func(int, []byte) bool
	number int
	line   []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		w.line = append(w.line, part...)
		ended := part[len(part)-1] == '\n'
		if (ended || len(w.line) >= maxLineBytes) && !w.flush() {
			return 0, errEnough
		}
		if ended {
			w.number++
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() bool {
	line := bytes.TrimRight(w.line, "\r\n")
	w.line = w.line[:0]
	return w.visit(w.number, line)
}
