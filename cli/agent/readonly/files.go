package readonly

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/text"
	"github.com/errand-relay/errand/shared/text/secretfile"
)

// maxMatchesPerFile keeps one file from filling a search of many.
const maxMatchesPerFile = 10

var filesSpec = agent.ToolSpec{
	Name: toolFiles,
	Description: "List, search and read the files of the working folder and those that the teammate attached, " +
		"attach a file of the working folder to your reply, or read its git history with log, show, diff and blame. " +
		"Credential files are out of reach, and secrets are masked. " +
		"Folders such as .git and node_modules are searched only when path names them.",
	InputSchema: json.RawMessage(`{"type":"object","additionalProperties":false,"required":["action"],"properties":{
		"action":{"type":"string","enum":["list","search","read","attach","log","show","diff","blame"]},
		"path":{"type":"string","description":"A file or folder. The default is the working folder."},
		"query":{"type":"string",
			"description":"For search: literal text, in any letter case, ` +
		`to find in names and lines. Separate alternatives with |. For log: the same, in commit messages."},
		"regex":{"type":"string",
			"description":"In place of query: a regular expression (RE2) for one line. Start it with (?i) to ignore case."},
		"ref":{"type":"string",
			"description":"A commit, branch or tag, such as HEAD~2. The default is HEAD. log lists the commits up to it, ` +
		`show gives its message and changes, and read and blame give the file as it was there. ` +
		`diff compares base with it, or by default with the tracked files as they are now."},
		"base":{"type":"string",
			"description":"For diff: the commit to compare from, by default HEAD. For log: list only later commits."},
		"glob":{"type":"string",
			"description":"For list and search: only files that match, at any depth, such as *.md or docs/**/*.go."},
		"line":{"type":"integer","description":"For read and blame: the line to start at."},
		"offset":{"type":"integer","description":"For the next page, as the last one said."}}}`),
}

type filesInput struct {
	Action string `json:"action"`
	Path   string `json:"path"`
	Query  string `json:"query"`
	Regex  string `json:"regex"`
	Glob   string `json:"glob"`
	Ref    string `json:"ref"`
	Base   string `json:"base"`
	Line   int    `json:"line"`
	Offset int    `json:"offset"`
}

func (t *Tools) files(ctx context.Context, call agent.ToolCall, in filesInput) (string, error) {
	folder, path, err := t.locate(cmp.Or(in.Path, "."))
	if err != nil {
		return "", err
	}
	if !doublestar.ValidatePattern(in.Glob) {
		return "", fmt.Errorf("the glob %q is malformed", in.Glob)
	}
	if err := t.permit(ctx, call, agent.ToolRead, filepath.Join(folder.dir, path)); err != nil {
		return "", err
	}
	if in.isAboutHistory() {
		return t.history(ctx, folder, path, in)
	}
	info, err := folder.root.Stat(path)
	if err != nil {
		return "", err
	}
	switch {
	case in.Action == "search":
		return folder.search(ctx, path, in)
	case in.Action == "attach":
		return t.attach(folder, path)
	case in.Action == "read" && !info.IsDir():
		return folder.read(ctx, path, in)
	case in.Action == "list" || in.Action == "read":
		return folder.list(ctx, path, info, in)
	}
	return "", errors.New("action must be list, search, read or attach, or for history log, show, diff or blame")
}

// locate returns the folder that holds a path, and the path relative to it. It refuses a path outside both the
// agent's folder and the asker's files.
func (t *Tools) locate(path string) (*Folder, string, error) {
	path = t.folder.confined.Respell(path)
	if t.inputs != nil {
		if relative, err := filepath.Rel(t.inputs.dir, path); err == nil && filepath.IsLocal(relative) {
			return t.inputs, relative, nil
		}
	}
	relative, err := t.folder.confined.Resolve(path)
	return t.folder, relative, err
}

// displayPath returns a path in the form that the model can pass back to the tool.
func (f *Folder) displayPath(path string) string {
	if f.confined == nil {
		path = filepath.Join(f.dir, path)
	}
	return filepath.ToSlash(path)
}

func (f *Folder) list(ctx context.Context, path string, info fs.FileInfo, in filesInput) (string, error) {
	p := page{offset: in.Offset}
	if in.Glob != "" || !info.IsDir() {
		for batch := range f.walk(ctx, path, in.Glob) {
			for _, name := range batch.visible() {
				if !p.add("", f.displayPath(filepath.Join(batch.dir, name))) {
					return p.text(""), nil
				}
			}
		}
		return p.text("No file matches."), ctx.Err()
	}
	entries, err := fs.ReadDir(f.root.FS(), filepath.ToSlash(path))
	hidden := f.hiddenIn(path)
	for _, entry := range entries {
		if hidden(entry.Name()) {
			continue
		}
		row := f.displayPath(filepath.Join(path, entry.Name()))
		if entry.IsDir() {
			row += "/"
		} else if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			row += " (" + text.Size(info.Size()) + ")"
		}
		if !p.add("", row) {
			break
		}
	}
	return p.text("The folder is empty."), err
}

func (f *Folder) read(ctx context.Context, path string, in filesInput) (string, error) {
	p := page{offset: in.Offset}
	err := f.Lines(ctx, path, func(number int, line string) bool {
		return number < in.Line || p.add(strconv.Itoa(number)+"\t", line)
	})
	if errors.Is(err, ErrNotText) {
		err = fmt.Errorf("%w; it can still be attached", err)
	}
	return p.text("There are no lines here."), err
}

func (f *Folder) search(ctx context.Context, start string, in filesInput) (string, error) {
	pattern, err := newPattern(in.Query, in.Regex)
	if err != nil {
		return "", err
	}
	p := page{offset: in.Offset}
	for hit := range f.Search(ctx, start, in.Glob, pattern) {
		if pattern.find([]byte(filepath.Base(hit.Path))) != nil {
			p.add("", f.displayPath(hit.Path)+" (the name matches)")
		}
		if hit.Counts != nil {
			f.addMatches(ctx, &p, hit.Path, pattern, hit.Path == start)
		}
		if p.full {
			break
		}
	}
	return p.text("Nothing matches."), ctx.Err()
}

func (f *Folder) addMatches(ctx context.Context, p *page, path string, pattern *pattern, all bool) {
	matches := 0
	// A file that has gone or changed since it was searched has no lines to show.
	_ = f.scanLines(ctx, path, func(number int, line []byte) bool {
		match := pattern.find(line)
		if match == nil {
			return true
		}
		matches++
		if matches > maxMatchesPerFile && !all {
			p.add("", f.displayPath(path)+" has more: search that path alone")
			return false
		}
		return p.add(fmt.Sprintf("%s:%d: ", f.displayPath(path), number), excerpt(string(line), match[0], match[1]))
	})
}

func (t *Tools) attach(folder *Folder, path string) (string, error) {
	if folder != t.folder {
		return "", errors.New("that is the teammate's own file; only files of the working folder can be attached")
	}
	if secretfile.InHistory(path) {
		return "", fmt.Errorf("%s cannot be sent: %w", path, secretfile.ErrHistory)
	}
	file, err := folder.open(path)
	if err != nil {
		return "", err
	}
	file.Close()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Contains(t.attached, path) {
		if len(t.attached) == api.MaxFilesPerRequest {
			return "", fmt.Errorf("a reply holds at most %d files", api.MaxFilesPerRequest)
		}
		t.attached = append(t.attached, path)
	}
	return folder.displayPath(path) + " will be sent with your reply.", nil
}
