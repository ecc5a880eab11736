package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/system/sandbox"
	"github.com/errand-relay/errand/shared/text/secretfile"
)

// access is what a command does to a path. The values rise with the possible harm, and are compared by order.
type access int

const (
	ignores access = iota // the word is only text
	lists                 // the command sees names and sizes, but not contents
	mayUse                // the word may or may not be a path
	reads
	writes
	alters  // changes the owner or mode of a whole tree
	removes // deletes or moves it; for a link, this affects the link and not its target
)

// addToolPath adds the target of a read or write tool. Agents differ in whether they clean a path before they open
// it, and search tools pass globs, so every interpretation is added.
func (s *analysis) addToolPath(dir, target string, how access) {
	name := join(dir, s.expandHome(slashed(strings.TrimPrefix(strings.TrimSpace(target), "file://"))))
	s.addPath(name, how)
	if clean := path.Clean(name); strings.Contains(name, "..") {
		s.addPath(clean, how)
	}
	if how == reads && strings.ContainsAny(target, "*?{") {
		for _, choice := range alternatives(name) {
			s.addSecretsMatching(path.Clean(markWildcards(choice)), how)
		}
	}
}

// alternatives expands the first {a,b} of a glob.
func alternatives(glob string) []string {
	before, rest, _ := strings.Cut(glob, "{")
	choices, after, closed := strings.Cut(rest, "}")
	if !closed || !doublestar.ValidatePattern(glob) || len(glob) > maxPath {
		return []string{glob}
	}
	var all []string
	for choice := range strings.SplitSeq(choices, ",") {
		all = append(all, before+choice+after)
	}
	return all
}

func (p Places) expandHome(name string) string {
	first, _, _ := strings.Cut(name, "/")
	switch {
	case first == "~" || first == "$HOME" || first == "${HOME}":
		return p.UserHome + name[len(first):]
	case first == "~root" && path.Base(p.UserHome) != "root":
		return "/root" + name[len(first):]
	case len(first) > 1 && first[0] == '~' && isName(strings.ReplaceAll(first[1:], "-", "_")):
		return path.Join(path.Dir(p.UserHome), first[1:]) + name[len(first):]
	}
	return name
}

// addPathWord adds the paths that a shell word names, relative to the folder dir.
func (s *analysis) addPathWord(dir, word string, how access) {
	if how == ignores || word == "" || word == "-" {
		return
	}
	name := join(dir, slashed(word))
	switch {
	case strings.Contains(name, unknown):
		s.addUnknownPath(name, how)
	case hasWildcard(name):
		s.addGlob(name, how)
	default:
		s.addPath(name, how)
	}
}

func (s *analysis) addUnknownPath(name string, how access) {
	// The known end of the path can be enough to deny it, as in $DIR/.env.
	if closed := s.protection(path.Clean(name)); closed != nil && how != lists {
		s.parts = append(s.parts, part{tool: how.tool(), subject: name, builtin: closed})
	} else if how > mayUse {
		s.addUndetermined(how.tool(), name)
	}
}

func (s *analysis) addGlob(name string, how access) {
	dir, last := path.Split(strings.TrimRight(name, "/"))
	if how >= alters && matchesEverything(last) && !hasWildcard(dir) && s.isVital(s.resolve(dir)) {
		s.parts = append(s.parts, part{tool: agent.ToolWrite, subject: name, builtin: catastrophic})
	}
	if how == removes && matchesEverything(last) && s.resolve(dir) == s.Folder {
		s.parts = append(s.parts, part{tool: agent.ToolWrite, subject: name, builtin: discardsWork, changes: true})
	}
	matches := s.glob(name)
	for _, match := range matches {
		if how == lists && s.stat(s.resolveParent(match)).link != "" {
			match = path.Dir(match) // a listing shows the link's name, not its target
		}
		s.addPath(match, how)
	}
	if s.listed >= maxListing && how != lists {
		s.addUndetermined(how.tool(), name)
	}
	if len(matches) == 0 {
		s.addPath(name, how)
		s.addSecretsMatching(name, how)
	}
}

func matchesEverything(element string) bool {
	return strings.Contains(element, star) && strings.Trim(element, star+anyByte+".") == ""
}

// addSecretsMatching adds the well-known credential files that a glob would match, whether or not they exist.
func (s *analysis) addSecretsMatching(glob string, how access) {
	dir, last := path.Split(glob)
	if matchesEverything(last) || how == lists {
		return
	}
	if hasWildcard(last) && s.protection(glob) != nil {
		s.addPath(glob, how)
	}
	for _, name := range []string{".env", ".env.local", ".ssh", ".aws", ".netrc", ".errand", "id_rsa", "id_ed25519"} {
		if last == name || !strings.HasPrefix(last, star) && last != "" && matchName(asPattern(last), name) {
			s.addPath(dir+name, how)
		}
	}
}

func (how access) tool() agent.Tool {
	if how >= writes {
		return agent.ToolWrite
	}
	return agent.ToolRead
}

// addPath adds one absolute path, with the built-in rule that fits where it really leads.
func (s *analysis) addPath(name string, how access) {
	spelled, real := path.Clean(name), ""
	if how == removes {
		real = s.resolveParent(name)
	} else {
		real = s.resolve(name)
	}
	if isHarmlessDevice(real) && how <= writes {
		return
	}
	p := part{tool: how.tool(), subject: real, builtin: ordinary, changes: how >= writes, incidental: how == mayUse}
	if spelled != real {
		p.aliases = []string{spelled}
	}
	inFolder := within(s.Folder, real) || s.inRun(real)
	p.readsFolder = inFolder && how < writes
	// A file that is not there yet has no secret to lose, whatever its name.
	creates := how == writes && within(s.Folder, real) && !s.stat(real).exists
	if how != lists || !inFolder {
		for _, name := range append(p.aliases, real) {
			if closed := s.protection(name); closed != nil && (closed != credential || !creates) {
				p.escalate(closed)
			}
		}
	}
	if how >= writes {
		p.escalate(s.writeRisk(real, how))
	}
	if !inFolder && !s.inTemp(real) && (how != reads && how != lists || !sandbox.IsSoftware(s.UserHome, real)) {
		p.escalate(outside)
	}
	if how >= writes || how == mayUse && !isScript(real) {
		if named := cmp.Or(s.runsLater(real), s.runsLater(spelled)); named != "" && p.builtin.effect != Deny {
			p.builtin = runsLater
			p.mustMention = named
		}
	}
	s.parts = append(s.parts, p)
}

// isScript reports whether a path is one of the scripts or documents that an agent's skills consist of. A program
// that is given such a file runs or reads it.
func isScript(name string) bool {
	return inList(".py .sh .js .mjs .ts .rb .md", path.Ext(name)) && !strings.Contains(name, "hook")
}

// addTree adds a path for a command that reads everything below it.
func (s *analysis) addTree(dir, word string) {
	s.addPathWord(dir, word, reads)
	if real := s.resolve(join(dir, word)); within(real, s.UserHome) || within(real, s.ErrandHome) {
		s.parts = append(s.parts, part{tool: agent.ToolRead, subject: real, builtin: wholeFolder})
	}
}

// addBundle is addTree for a command that prints or packs the files. It asks if one of them may not be read.
func (c *invocation) addBundle(word string) {
	c.addTree(c.state.dir(), word)
	for file := range c.filesBelow(contentSearch{}, c.resolveDir(word)) {
		if c.hides(file) {
			c.escalate(exposes)
			return
		}
	}
}

// addPossiblePath adds a word that a program may or may not treat as a path. Text with spaces, routes such as
// /api/users and names such as session.key count only if they exist on the disk.
func (s *analysis) addPossiblePath(dir, word string) {
	if word == "" || len(word) > maxPath || strings.Contains(word, "://") || strings.ContainsAny(word, "\n") {
		return
	}
	word = s.expandHome(word)
	name := join(dir, slashed(word))
	if !strings.ContainsAny(name, marks) && !s.stat(s.resolveParent(name)).exists {
		top, _, _ := strings.Cut(strings.TrimLeft(path.Clean(name), "/"), "/")
		route := path.IsAbs(word) && !s.stat("/"+top).exists && !inList(systemFolders, "/"+top)
		setting := strings.HasSuffix(word, ".key") && !strings.Contains(word, "/")
		if route || setting || strings.Contains(word, " ") || !strings.ContainsAny(word, "./_") {
			return
		}
	}
	s.addPathWord(dir, word, mayUse)
}

// inRun reports whether a path lies in one of the run's own folders.
func (p Places) inRun(name string) bool {
	return slices.ContainsFunc(p.Run, func(dir string) bool { return within(dir, name) })
}

// inTemp reports whether a path lies in a temporary folder. A home folder inside one does not count.
func (p Places) inTemp(name string) bool {
	return slices.ContainsFunc(p.Temp, func(dir string) bool {
		return within(dir, name) && (!within(p.UserHome, name) || !within(dir, p.UserHome))
	})
}

// projectFolder holds a project's policy.
const projectFolder = ".errand"

// protection returns the built-in rule that denies all access to a path, or nil if there is none.
func (p Places) protection(name string) *builtinRule {
	given, folded := name, strings.ToLower(name)
	if closed := p.copyProtection(name, folded); closed != nil {
		return closed
	}
	name = p.Copy.asOriginal(name)
	if p.inRun(name) && !within(name, p.ErrandHome) {
		name = path.Base(name)
	}
	if name != given {
		folded = strings.ToLower(name)
	}
	isCredential := secretfile.IsFile(folded, p.contents, strings.TrimPrefix(given, "/"))
	switch {
	case within(p.foldedHome, folded),
		strings.Contains(folded, "/"+projectFolder+"/"), strings.HasSuffix(folded, "/"+projectFolder):
		return errandItself
	case strings.HasSuffix(folded, "/.git/config"):
		return nil // git shows this file to any command, so only writing it is guarded (see runsLater)
	case isCredential, inList(systemSecrets, strings.TrimPrefix(folded, "/private")):
		return credential
	case within("/proc", name) &&
		(inList("environ mem", path.Base(name)) || strings.Contains(name+"/", "/root/") || strings.Contains(name, "/cwd/")):
		return credential // these expose another process's secrets, or bypass every other path check
	case strings.HasPrefix(folded, "/etc/ssh/ssh_host_") && strings.HasSuffix(folded, "_key"):
		return credential
	}
	return nil
}

const (
	systemSecrets = "/etc/shadow /etc/shadow- /etc/gshadow /etc/master.passwd"
	systemFolders = "/ /bin /boot /dev /etc /home /lib /lib64 /opt /root /sbin /usr /usr/bin /usr/lib /var " +
		"/Applications /Library /System /Users /private /private/etc /private/var"
)

// isVital reports whether a folder is a system folder, the user's home or one of its parents.
func (p Places) isVital(name string) bool {
	return within(strings.ToLower(name), strings.ToLower(p.UserHome)) || inList(systemFolders, name)
}

// writeRisk returns the built-in rule for what else a change to the path could destroy.
func (p Places) writeRisk(name string, how access) *builtinRule {
	switch {
	case isDisk(name), how >= alters && p.isVital(name):
		return catastrophic
	case name == p.Program, how >= alters && within(name, p.ErrandHome):
		return errandItself
	case how == removes && (within(name, p.Folder) || slices.Contains(p.Temp, name)):
		return wholeFolder
	}
	return ordinary
}

func isDisk(name string) bool {
	device, ok := strings.CutPrefix(name, "/dev/")
	if !ok {
		return name == "/proc/sysrq-trigger"
	}
	for prefix := range strings.FieldsSeq("sd hd vd xvd nvme mmcblk disk rdisk md dm- mapper/ loop block/ root mem kmem") {
		if strings.HasPrefix(device, prefix) {
			return true
		}
	}
	return false
}

func isHarmlessDevice(name string) bool {
	device, ok := strings.CutPrefix(name, "/dev/")
	return ok && (inList("null zero full random urandom stdin stdout stderr tty", device) || path.Dir(device) == "fd")
}

// These files and folders hold content that an agent, git, an editor, a shell or the system runs automatically.
const (
	runsLaterNames = ".git .githooks .husky .gitconfig .pre-commit-config.yaml lefthook.yml .lefthook.yml " +
		".mcp.json .claude .codex .gemini .cursor .opencode opencode.json opencode.jsonc " +
		".bashrc .bash_profile .bash_login .bash_logout .profile .zshrc .zshenv .zprofile .zlogin"
	runsLaterPairs = ".vscode/tasks.json .vscode/settings.json .vscode/mcp.json .config/git .config/fish " +
		".config/systemd .config/autostart .config/opencode library/launchagents library/launchdaemons"
)

// runsLater returns the element of a path that makes its content run automatically later, or "".
func (p Places) runsLater(name string) string {
	if within(p.Folder, name) {
		name = name[len(p.Folder):] // the folder itself may be a worktree under .claude
	}
	name = strings.ToLower(name)
	if strings.HasSuffix(name, ".git/index.lock") || strings.HasSuffix(name, ".git/info/exclude") {
		return ""
	}
	parent := ""
	for element := range strings.SplitSeq(name, "/") {
		if inList(runsLaterNames, element) ||
			inList(".vscode .config library", parent) && inList(runsLaterPairs, parent+"/"+element) {
			return element
		}
		parent = element
	}
	return ""
}
