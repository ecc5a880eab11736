package policy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-relay/errand/cli/agent"
)

// Copy says that a run works in a copy of the owner's folder. The owner's rules name paths in the original, and apply
// to the same paths in the copy. The original itself is closed. The zero Copy stands for a run that works in place.
type Copy struct {
	Root     string // the top of the copy
	Original string // what it is a copy of: the agent's folder, or the checkout that contains it
}

var ownersFolder = &builtinRule{
	Deny, "builtin:owners-folder", "it is in the owner's own folder, and this run works in a copy",
}

// inCopy returns the copy's counterpart of a path in the original.
func (c Copy) inCopy(name string) string {
	if !within(c.Original, name) {
		return name
	}
	return c.Root + name[len(c.Original):]
}

// asOriginal rewrites each mention of the copy in a path or a command to name the original.
func (c Copy) asOriginal(subject string) string {
	if c.Root == "" {
		return subject
	}
	return strings.ReplaceAll(subject, c.Root, c.Original)
}

// forRules returns a part as the written rules must see it.
func (c Copy) forRules(p part) part {
	if c.Root == "" {
		return p
	}
	p.subject, p.aliases = c.asOriginal(p.subject), slices.Clone(p.aliases)
	for i, alias := range p.aliases {
		p.aliases[i] = c.asOriginal(alias)
	}
	return p
}

// copyProtection closes other runs' copies, and the original to a run that has a copy.
func (p Places) copyProtection(name, folded string) *builtinRule {
	switch {
	case within(p.Copy.Root, name) || p.inRun(name):
		return nil
	case within(p.foldedCopies, folded):
		return errandItself
	case within(strings.ToLower(p.Copy.Original), folded):
		return ownersFolder
	}
	return nil
}

// HidingRules returns a fingerprint of the written rules on which Hides depends.
func (p *Policy) HidingRules() string {
	hash := sha256.New()
	for _, set := range []ruleSet{p.owner, p.project} {
		for _, rule := range set[agent.ToolRead] {
			fmt.Fprintf(hash, "%s %q ", rule.Effect, rule.globs)
		}
		fmt.Fprintln(hash)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
