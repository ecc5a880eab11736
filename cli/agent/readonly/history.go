package readonly

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/errand-relay/errand/cli/policy/confine"
	"github.com/errand-relay/errand/shared/text"
	"github.com/errand-relay/errand/shared/text/scrub"
)

// This file holds the files tool's actions on history. git supplies only lists of commits and changes, and whole
// files. The differences are computed here, after secrets are masked, because a part of a secret cannot be recognised.

const (
	// commitsPerPage is more commits than fit in a page.
	commitsPerPage = 1000
	// maxCommitsSearched is how many commits, newest first, log looks through for a query.
	maxCommitsSearched = 5000
	shortIDLength      = 12
)

func (in filesInput) isAboutHistory() bool {
	return slices.Contains([]string{"log", "show", "diff", "blame"}, in.Action) || in.Ref != "" || in.Base != ""
}

func (t *Tools) history(ctx context.Context, folder *Folder, path string, in filesInput) (string, error) {
	if folder != t.folder {
		return "", errors.New("the teammate's files have no history")
	}
	r, err := t.openRepository(ctx, path)
	if err != nil {
		return "", err
	}
	commit, err := r.resolve(ctx, in.Ref)
	if err != nil {
		return "", err
	}
	if in.Action != "log" || path != "." { // The whole folder's log names no file, so it need not wait for this.
		if err := r.loadRenames(ctx); err != nil {
			return "", err
		}
	}
	if r.isClosed(r.target) {
		return "", errors.New("its history is out of reach: under this or another name, it is a closed file")
	}
	p := &page{offset: in.Offset}
	switch in.Action {
	case "log":
		err = r.addLog(ctx, p, commit, in)
	case "show":
		err = r.addCommit(ctx, p, commit)
	case "diff":
		err = r.addComparison(ctx, p, commit, in)
	case "blame":
		err = r.addBlame(ctx, p, commit, in.Line)
	case "read":
		err = r.addFile(ctx, p, commit, in.Line)
	default:
		err = errors.New("ref and base go only with log, show, diff, blame and read")
	}
	return p.text("There is nothing to show."), err
}

// limitToTarget returns the last arguments of a git log that lists only the commits that changed the target, under
// any of its names. git's own --follow can miss commits after a merge.
func (r *repository) limitToTarget() []string {
	if r.target == "." {
		return []string{"--"}
	}
	return append([]string{"--"}, slices.DeleteFunc(r.allNames(r.target), r.isOutside)...)
}

func (r *repository) addLog(ctx context.Context, p *page, commits string, in filesInput) (err error) {
	if in.Base != "" {
		base, err := r.resolve(ctx, in.Base)
		if err != nil {
			return err
		}
		commits = base + ".." + commits
	}
	limit := max(in.Offset, 0) + commitsPerPage
	var wanted *pattern // git's own --grep would see a message before it is masked.
	if in.Query != "" || in.Regex != "" {
		limit = maxCommitsSearched
		if wanted, err = newPattern(in.Query, in.Regex); err != nil {
			return err
		}
	}
	args := []string{"--no-follow", "--format=%H %as %an%d%n%B", "--max-count=" + strconv.Itoa(limit), commits}
	listed, err := r.log(ctx, append(args, r.limitToTarget()...)...)
	if err != nil || listed == "" {
		return err
	}
	entries := strings.Split(strings.TrimSuffix(listed, "\x00"), "\x00")
	for _, entry := range entries {
		id, rest, _ := strings.Cut(entry, " ")
		lines := strings.Split(r.folder.scrubber.String(rest)+"\n", "\n") // the heading, and then the message
		isWanted := wanted == nil ||
			slices.ContainsFunc(lines, func(line string) bool { return wanted.find([]byte(line)) != nil })
		if isWanted && !p.add("", text.Clip(shortID(id)+" "+lines[0]+": "+lines[1], 2*excerptBytes)) {
			return nil
		}
	}
	if wanted != nil && len(entries) == limit {
		oldest, _, _ := strings.Cut(entries[limit-1], " ")
		p.add("", fmt.Sprintf("[Only %d commits were searched. For older ones, give ref %s.]", limit, shortID(oldest)))
	}
	return nil
}

func shortID(id string) string { return id[:min(len(id), shortIDLength)] }

// addCommit adds a commit's message and its changes. Those of a merge are what it brought to its first parent.
func (r *repository) addCommit(ctx context.Context, p *page, commit string) error {
	described, err := r.log(ctx, "--max-count=1", "--format=%P%ncommit %H%d%nAuthor: %an%nDate: %ai%n%n%B", commit, "--")
	if err != nil {
		return err
	}
	parents, message, _ := strings.Cut(strings.TrimSuffix(described, "\x00"), "\n")
	compared := []string{commit}
	if first, _, _ := strings.Cut(parents, " "); first != "" {
		compared = []string{first, commit}
	}
	changes, err := r.committedChanges(ctx, compared...)
	if err != nil {
		return err
	}
	// This also keeps the commits to other parts of a larger repository out of reach.
	if len(changes) == 0 && r.target != "." {
		return errors.New("that commit changed nothing at that path; for a file as it was then, use read with ref")
	}
	p.addLines(strings.TrimSpace(r.folder.scrubber.String(message)) + "\n\n")
	return r.addChanges(ctx, p, changes)
}

func (r *repository) addComparison(ctx context.Context, p *page, commit string, in filesInput) error {
	base, err := r.resolve(ctx, in.Base)
	if err != nil {
		return err
	}
	var changes []change
	if in.Ref == "" {
		changes, err = r.uncommittedChanges(ctx, base)
	} else {
		changes, err = r.committedChanges(ctx, base, commit)
	}
	if err != nil {
		return err
	}
	return r.addChanges(ctx, p, changes)
}

// addChanges adds the differences in each file that is not closed.
func (r *repository) addChanges(ctx context.Context, p *page, changes []change) error {
	for _, c := range changes {
		if p.full || ctx.Err() != nil {
			break
		}
		if !r.isClosed(c.from.name) && !r.isClosed(c.to.name) {
			p.addLines(r.describeChange(ctx, c))
		}
	}
	return ctx.Err()
}

var statusWords = map[string]string{"A": "added", "D": "deleted", "T": "changed between a file and a link"}

// describeChange returns a heading and the changed lines, or "" for a file that was only touched.
func (r *repository) describeChange(ctx context.Context, c change) string {
	what := statusWords[c.status]
	switch {
	case c.status == "R":
		what = "renamed from " + r.folder.displayPath(r.path(c.from.name))
	case what == "" && c.from.mode != c.to.mode:
		what = "mode changed to " + c.to.mode
	}
	if what == "" && c.to.isInWorkingTree() && r.isUnchanged(c) {
		return ""
	}
	before, beforeErr := r.content(ctx, c.from)
	after, afterErr := r.content(ctx, c.to)
	err := cmp.Or(beforeErr, afterErr)
	var lines string
	switch {
	case errors.Is(err, confine.ErrCredential):
		return ""
	case errors.Is(err, ErrNotText):
		lines = "[It is not a text file.]\n"
	case err != nil:
		lines = fmt.Sprintf("[It cannot be compared: %v.]\n", err)
	case before != after:
		_, lines, _ = strings.Cut(string(diff.Diff("a", []byte(before), "b", []byte(after))), "+++ b\n")
	case what == "" && c.to.isInWorkingTree():
		return ""
	}
	return fmt.Sprintf("=== %s (%s)\n%s", r.folder.displayPath(r.path(c.to.name)), cmp.Or(what, "changed"), lines)
}

var errNoSuchFile = errors.New("that commit has no file at that path, or the file is too large")

func (r *repository) addFile(ctx context.Context, p *page, commit string, firstLine int) error {
	raw, err := r.git(ctx, "cat-file", "blob", commit+":"+r.target)
	if err != nil {
		return errNoSuchFile
	}
	content, err := r.maskedText(raw)
	for i, line := range slices.Collect(strings.Lines(content)) {
		if i+1 >= firstLine && !p.add(strconv.Itoa(i+1)+"\t", strings.TrimSuffix(line, "\n")) {
			break
		}
	}
	return err
}

// addBlame adds a file's lines, each run of them under the commit that last changed it.
func (r *repository) addBlame(ctx context.Context, p *page, commit string, firstLine int) error {
	// Git would fail if its configuration named a file of commits to ignore that this repository lacks.
	porcelain, err := r.git(ctx, "blame", "--porcelain", "--no-textconv", "--no-ignore-revs-file", commit, "--", r.target)
	if err != nil {
		return errNoSuchFile
	}
	lines, origins := parseBlame(porcelain)
	content, err := r.maskedText(strings.Join(lines, ""))
	masked := slices.Collect(strings.Lines(content))
	var last *origin
	for i, at := 0, 0; i < len(masked) && at < len(lines); i, at = i+1, at+1 {
		line := strings.TrimSuffix(masked[i], "\n")
		// One mask can stand for several lines.
		afterMask := i > 0 && strings.Contains(masked[i-1], scrub.Mask)
		for afterMask && len(lines)-at > len(masked)-i && strings.TrimRight(lines[at], "\r\n") != line {
			at++
		}
		if i+1 < firstLine {
			continue
		}
		if o := origins[at]; o != last {
			last = o
			p.add("", r.folder.scrubber.String(fmt.Sprintf("%s %s %s: %s", shortID(o.id), o.date, o.author, o.summary)))
		}
		if !p.add(strconv.Itoa(i+1)+"\t", line) {
			break
		}
	}
	return err
}

// origin is the commit that last changed a line.
type origin struct{ id, date, author, summary string }

// parseBlame reads the output of git blame --porcelain. Each line of the file comes after a header that starts with
// its commit's ID, and that describes the commit the first time.
func parseBlame(porcelain string) (lines []string, origins []*origin) {
	byID := map[string]*origin{}
	var current *origin
	for line := range strings.Lines(porcelain) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch {
		case current == nil:
			byID[key] = cmp.Or(byID[key], &origin{id: key})
			current = byID[key]
		case line[0] == '\t':
			lines, origins = append(lines, line[1:]), append(origins, current)
			current = nil
		case key == "author":
			current.author = value
		case key == "author-time":
			seconds, _ := strconv.ParseInt(value, 10, 64)
			current.date = time.Unix(seconds, 0).Format(time.DateOnly)
		case key == "summary":
			current.summary = value
		}
	}
	return lines, origins
}
