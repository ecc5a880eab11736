package readonly

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"

	"github.com/errand-relay/errand/shared/text/scrub"
)

// maxRegexBytes is the longest regular expression that a model can search for.
const maxRegexBytes = 1024

// pattern is what the files tool searches for. For speed, it looks first for a literal that every match needs, then
// runs an automaton on the lines that hold one, and uses package regexp only on what is left.
//
// A search first finds candidate files by their real content, and then shows the lines that match once secrets are
// masked. If a masked line could match where the real one need not, then whether it is shown would tell the model
// about the secret. So a match cannot overlap a mask, and candidates are found without regard to what lies beside it.
type pattern struct {
	exact    *regexp.Regexp
	automata sync.Pool // of *automaton, which finds the candidates
	literals []literal // every match holds one of these; nil if there are none that it must
}

// newPattern compiles either a query, which is literal alternatives in any letter case, or a regular expression.
func newPattern(query, regex string) (*pattern, error) {
	var terms []string
	for term := range strings.SplitSeq(query, "|") {
		if term = strings.TrimSpace(term); term != "" {
			terms = append(terms, regexp.QuoteMeta(term))
		}
	}
	switch {
	case regex != "" && query != "":
		return nil, errors.New("give either query or regex, not both")
	case regex == "" && len(terms) == 0, len(query) > MaxTermBytes, len(regex) > maxRegexBytes:
		return nil, fmt.Errorf("a search needs a query of 1 to %d bytes, or a regex of up to %d", MaxTermBytes, maxRegexBytes)
	case regex == "":
		regex = "(?i)" + strings.Join(terms, "|")
	}
	tree, err := syntax.Parse(regex, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("regex must be in RE2's syntax, which has no look-around or back-references: %w", err)
	}
	p := &pattern{literals: requiredLiterals(tree)}
	if p.exact, err = regexp.Compile(regex); err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	p.automata.New = func() any { return newAutomaton(program) }
	return p, err
}

// Count implements Counter. It counts only the first line that may match, and overwrites nothing.
func (p *pattern) Count(lines []byte) []int {
	a := p.automata.Get().(*automaton)
	defer p.automata.Put(a)
	hasMatch := func(l literal) bool { return l.isInLine(lines, a.matches) }
	if p.literals == nil && a.matches(lines) || slices.ContainsFunc(p.literals, hasMatch) {
		return []int{1}
	}
	return nil
}

// find returns the offsets at which the first match in a masked line starts and ends, or nil.
func (p *pattern) find(line []byte) []int {
	if p.Count(line) == nil {
		return nil
	}
	offset := 0
	for part := range bytes.SplitSeq(line, []byte(scrub.Mask)) {
		if match := p.exact.FindIndex(part); match != nil {
			return []int{offset + match[0], offset + match[1]}
		}
		offset += len(part) + len(scrub.Mask)
	}
	return nil
}

// requiredLiterals returns literals of which every match holds at least one, or nil if it finds none.
func requiredLiterals(tree *syntax.Regexp) (literals []literal) {
	switch tree.Op {
	case syntax.OpLiteral:
		return []literal{newLiteral(string(tree.Rune), tree.Flags&syntax.FoldCase != 0)}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
		if tree.Op != syntax.OpRepeat || tree.Min > 0 {
			literals = requiredLiterals(tree.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range tree.Sub {
			if others := requiredLiterals(sub); shortest(others) > shortest(literals) {
				literals = others
			}
		}
	case syntax.OpAlternate:
		for _, sub := range tree.Sub {
			others := requiredLiterals(sub)
			if others == nil {
				return nil
			}
			literals = append(literals, others...)
		}
	default:
	}
	return literals
}

func shortest(literals []literal) (length int) {
	for i, literal := range literals {
		if i == 0 || len(literal.text) < length {
			length = len(literal.text)
		}
	}
	return length
}
