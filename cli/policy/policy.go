// Package policy decides whether an agent's tool call is allowed, needs its owner's approval or is denied.
//
// # How a call is judged
//
// [Load] reads the owner's rules, the project's rules and the rules saved from earlier prompts (load.go, stored.go).
// [Policy.Judge] then takes each call through four steps.
//
// First, the call is split into parts (parts.go). A part is one thing that the call may do: run a command, read a
// path, write a path or fetch a URL. A file tool yields its paths (paths.go), a fetch tool its URL (urls.go), and a
// search tool also any protected file whose lines it would print (search.go). A shell line is parsed and simulated
// (shell*.go): the walker tracks variables and the working folder through every branch, and passes each command to
// the handler for its program (programs*.go), which knows what the arguments read, write or run. For example,
// `cd /etc && cat hosts > ~/x` has four parts: two commands, a read of /etc/hosts and a write of ~/x.
//
// Second, each part gets a built-in rule as it is found. Ordinary work in the agent's folder is allowed. Risky work,
// and anything that cannot be determined, asks. Credentials, Errand's own files and catastrophic commands are denied.
// For a shell line, the run's copy and sandbox then make some of these rules needless, and add others (isolation.go).
//
// Third, Policy.decide applies the mode and the written rules (rules.go) to each part, in this order:
//
//  1. Read-only mode denies a part that may change something. Strict mode asks for all but reads in the folder.
//  2. A deny from a built-in rule or from the mode is final.
//  3. The owner's most specific matching rule replaces the verdict. A trusted project's rules count as the owner's.
//  4. An untrusted project's most specific matching rule applies only if it is stricter.
//  5. If the verdict is now to ask, yolo mode or a matching saved rule turns it into an allow.
//
// Last, the call takes the strictest verdict among its parts. Package guard acts on it, and prompts the owner.
//
// Judging runs no program, opens no connection and sees files only through a [Disk] (disk.go).
// Inside the package every path is absolute and has forward slashes.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/text"
	"github.com/errand-relay/errand/shared/text/secretfile"
)

// Effect says whether a call is allowed, needs approval or is denied.
type Effect string

// The effects, from the loosest to the strictest.
const (
	Allow Effect = "allow"
	Ask   Effect = "ask"
	Deny  Effect = "deny"
)

// Stricter reports whether e lets less through than other. Anything unknown counts as Deny.
func (e Effect) Stricter(other Effect) bool { return e.rank() > other.rank() }

func (e Effect) rank() int {
	switch e {
	case Allow:
		return 0
	case Ask:
		return 1
	default:
		return 2
	}
}

// Verdict is the answer for a call, with the part of it that decided.
type Verdict struct {
	Effect  Effect     `json:"verdict"`
	Rule    string     `json:"rule"`   // such as "builtin:credential", "mode:strict" or a rule's file and line
	Reason  string     `json:"reason"` // a clause for people, such as "it is a credential file"
	Tool    agent.Tool `json:"tool"`
	Subject string     `json:"subject"` // the command, path or URL; it may hold secrets
}

// String explains the verdict in one line.
func (v Verdict) String() string {
	return fmt.Sprintf("%s %s %s: %s (%s)", v.Effect, v.Tool, text.Line(v.Subject), v.Reason, v.Rule)
}

// Places says where things are on the owner's computer. All paths are absolute.
type Places struct {
	Folder     string   // the agent's folder
	UserHome   string   // what ~ stands for
	ErrandHome string   // Errand's home, which no call may touch
	Program    string   // Errand's own executable, if known
	Temp       []string // temporary folders; the first is $TMPDIR
	Run        []string // the run's own folders, such as its inputs; allowed even inside Errand's home
	// Variables holds the environment variables that name the run's folders. A TMPDIR here overrides Temp's first.
	Variables map[string]string

	Copy Copy // where the run works instead of Folder, if it has a copy

	// New sets these.
	contents     Disk   // tells a certificate from a key
	foldedHome   string // ErrandHome in lower case
	foldedCopies string // the folder of all runs' copies, likewise
}

// Config is everything that a verdict depends on.
type Config struct {
	Places
	Isolation
	Mode    api.Mode // empty for the default
	Disk    Disk
	Owner   []Rule // the owner's rules, and those of a trusted project
	Project []Rule // an untrusted project's rules, which can only tighten
	Saved   []Rule // rules saved from prompts, which can only turn an ask into an allow
}

// Policy judges calls. It never changes, and is safe for concurrent use.
type Policy struct {
	mode                  api.Mode
	isolation             Isolation
	disk                  Disk
	places                Places // with symbolic links resolved
	owner, project, saved ruleSet
}

// Modes lists the modes.
func Modes() []api.Mode {
	return []api.Mode{api.ModeDefault, api.ModeStrict, api.ModeReadOnly, api.ModeYolo}
}

// New checks the configuration and compiles its rules. It reads no policy file; Load does that.
func New(config Config) (*Policy, error) {
	p := &Policy{mode: cmp.Or(config.Mode, api.ModeDefault), isolation: config.Isolation, disk: config.Disk}
	if !slices.Contains(Modes(), p.mode) {
		return nil, fmt.Errorf("there is no policy mode %q: use default, strict, read-only or yolo", p.mode)
	}
	files := newDiskView(config.Disk)
	var err error
	if p.places, err = files.resolvePlaces(config.Places); err != nil {
		return nil, err
	}
	p.places.contents = config.Disk
	p.places.foldedHome = strings.ToLower(p.places.ErrandHome)
	p.places.foldedCopies = p.places.foldedHome + home.CopiesSuffix
	if p.owner, err = compile(config.Owner, p.places, files); err != nil {
		return nil, err
	}
	if p.project, err = compile(config.Project, p.places, files); err != nil {
		return nil, err
	}
	if p.saved, err = compile(config.Saved, p.places, files); err != nil {
		return nil, err
	}
	// The rules were compiled for the original. From here on, the folder is where the run works.
	p.places.Folder = p.places.Copy.inCopy(p.places.Folder)
	return p, nil
}

// Judge returns the strictest verdict among the parts of a call.
func (p *Policy) Judge(call agent.ToolCall) Verdict {
	verdict := Verdict{Effect: Allow, Rule: ordinary.rule, Reason: "it does nothing", Tool: call.Tool}
	parts := p.splitIntoParts(call)
	for i, part := range parts {
		next := p.decide(part)
		explainsBetter := next.Effect == verdict.Effect && next.isMoreSpecific(verdict)
		if i == 0 || next.Effect.Stricter(verdict.Effect) || explainsBetter {
			verdict = next
		}
	}
	if verdict.Effect == Ask && p.isolation.leaves(call, parts) && verdict.Rule != leavesSandbox.rule {
		verdict.Reason = LeavingReason + ", and " + verdict.Reason
	}
	verdict.Subject = text.Clip(display(verdict.Subject), maxSubject)
	return verdict
}

// isAbsentPEM reports whether a name could be a certificate's or a key's, and there is no file to tell which. Hides
// leaves that to its caller, who may have the file somewhere else.
func (p *Policy) isAbsentPEM(name string) bool {
	if !secretfile.MayBePublic(name) {
		return false
	}
	_, err := p.disk.Lstat(strings.TrimPrefix(slashed(name), "/"))
	return errors.Is(err, fs.ErrNotExist)
}

// Hides reports whether reading a path is denied. It is meant for walks over many files, so unlike Judge it looks
// at the disk only to tell a certificate from a key. The path must be absolute, with its links resolved.
func (p *Policy) Hides(name string) bool {
	read := part{tool: agent.ToolRead, subject: slashed(name), builtin: ordinary}
	if closed := p.places.protection(read.subject); closed != nil && (closed != credential || !p.isAbsentPEM(name)) {
		read.escalate(closed)
	}
	return p.decide(read).Effect == Deny
}

// Browsing returns the strictest effect that a web search, or a fetch of any public page, could get.
func (p *Policy) Browsing() Effect {
	parts := []part{
		{tool: agent.ToolFetch, subject: unknown, builtin: ordinary},
		{tool: agent.ToolOther, subject: webSearch, builtin: ordinary},
	}
	effects := []Effect{p.decide(parts[0]).Effect, p.decide(parts[1]).Effect}
	for _, rule := range slices.Concat(p.owner[agent.ToolFetch], p.project[agent.ToolFetch]) {
		if rule.Effect == Deny || p.mode != api.ModeYolo {
			effects = append(effects, rule.Effect)
		}
	}
	return slices.MaxFunc(effects, func(a, b Effect) int { return a.rank() - b.rank() })
}

// maxSubject keeps an explanation readable. A prompt shows the call itself, not the subject.
const maxSubject = 500

// isMoreSpecific reports whether v gives a particular reason where the other verdict gives a general one.
func (v Verdict) isMoreSpecific(than Verdict) bool {
	general := func(v Verdict) bool {
		return v.Rule == ordinary.rule || v.Rule == strictMode.rule || v.Rule == readOnlyMode.rule
	}
	return general(than) && !general(v)
}

// decide gives one part its verdict. A built-in deny is final, and so is any deny once reached.
func (p *Policy) decide(part part) Verdict {
	verdict := part.verdict(p.builtinFor(part))
	if verdict.Effect == Deny {
		return verdict
	}
	inOriginal := p.places.Copy.forRules(part)
	if rule := p.owner.bestMatch(inOriginal); rule != nil {
		verdict = rule.verdict(part)
	}
	if rule := p.project.bestMatch(inOriginal); rule != nil && rule.Effect.Stricter(verdict.Effect) {
		verdict = rule.verdict(part)
	}
	if verdict.Effect != Ask {
		return verdict
	}
	if p.mode == api.ModeYolo {
		return part.verdict(yoloMode)
	}
	if rule := p.saved.bestMatch(inOriginal); rule != nil && rule.Effect == Allow {
		return rule.verdict(part)
	}
	return verdict
}

// builtinFor returns the part's built-in rule, or the mode's rule if the mode overrides it.
func (p *Policy) builtinFor(part part) *builtinRule {
	switch {
	case part.builtin.effect == Deny:
		return part.builtin
	case p.mode == api.ModeReadOnly && part.changes:
		return readOnlyMode
	case p.mode == api.ModeStrict && part.builtin.effect == Allow && !part.incidental && !part.readsFolder:
		return strictMode
	}
	return part.builtin
}
